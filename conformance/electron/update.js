// One check and download by electron-updater, with Node's HTTP in place of Electron's. Prints what happened.
// Usage: node update.js nsis|appimage URL INSTALLED_VERSION, in the folder that holds the app's state.

import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { resolve } from "node:path";

import { AppImageUpdater } from "electron-updater/out/AppImageUpdater.js";
import { ElectronHttpExecutor } from "electron-updater/out/electronHttpExecutor.js";
import { NsisUpdater } from "electron-updater/out/NsisUpdater.js";

const [kind, url, version] = process.argv.slice(2);
const exchanges = [];
const sockets = new Set();
const log = [];

class NodeExecutor extends ElectronHttpExecutor {
  createRequest(options, callback) {
    if (options.hostname !== "127.0.0.1") {
      throw new Error(`${options.hostname} is not on loopback`);
    }
    return request(options, (response) => {
      exchanges.push({
        path: options.path,
        headers: options.headers,
        status: response.statusCode,
        type: response.headers["content-type"],
      });
      sockets.add(response.socket);
      callback(response);
    });
  }
}

const app = {
  version,
  name: "desk",
  isPackaged: true,
  appUpdateConfigPath: resolve("app-update.yml"),
  userDataPath: resolve("data"),
  baseCachePath: resolve("cache"),
  whenReady: async () => {},
  onQuit: () => {},
};
writeFileSync(app.appUpdateConfigPath, "updaterCacheDirName: desk\n");

const [Updater, platform] = { nsis: [NsisUpdater, "win32"], appimage: [AppImageUpdater, "linux"] }[kind];
const updater = new Updater(null, app);
updater.httpExecutor = new NodeExecutor();
// The library's own way to act as another system.
updater._testOnlyOptions = { platform, isUseDifferentialDownload: true };
updater.logger = Object.fromEntries(
  ["info", "warn", "error"].map((level) => [level, (message) => log.push(`${level}: ${message}`)]),
);
updater.setFeedURL({ provider: "generic", url });

const { isUpdateAvailable, updateInfo, downloadPromise } = await updater.checkForUpdates();
const [file] = (await downloadPromise) ?? [];
const received = [...sockets].reduce((sum, socket) => sum + socket.bytesRead, 0);
const offered = isUpdateAvailable ? updateInfo.version : null;
console.log(JSON.stringify({ offered, notes: updateInfo.releaseNotes, file, received, exchanges, log }));
