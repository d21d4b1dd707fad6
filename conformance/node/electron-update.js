// One check and download by electron-updater, with Node's HTTP in place of Electron's. Prints what happened.
// Usage: node electron-update.js nsis|mac|appimage|deb|rpm URL INSTALLED_VERSION, in the folder that holds the app's state.
// It takes the processor from ARCH, the kernel's version from KERNEL, and the channel of the build from CHANNEL.
// With WHOLE, it has no earlier download to start from.

import { EventEmitter } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { createRequire } from "node:module";
import os from "node:os";
import { resolve } from "node:path";

import { AppImageUpdater } from "electron-updater/out/AppImageUpdater.js";
import { DebUpdater } from "electron-updater/out/DebUpdater.js";
import { ElectronHttpExecutor } from "electron-updater/out/electronHttpExecutor.js";
import { MacUpdater } from "electron-updater/out/MacUpdater.js";
import { NsisUpdater } from "electron-updater/out/NsisUpdater.js";
import { RpmUpdater } from "electron-updater/out/RpmUpdater.js";

const [kind, url, version] = process.argv.slice(2);
const { ARCH = "x64", KERNEL = "99.0.0", CHANNEL, WHOLE } = process.env;
Object.defineProperty(process, "arch", { value: ARCH });
os.release = () => KERNEL;

// On a Mac the updater hands its download to Squirrel, which is part of Electron.
const { Module } = createRequire(import.meta.url)("node:module");
const load = Module._load;
const autoUpdater = Object.assign(new EventEmitter(), { setFeedURL() {} });
Module._load = (name, ...rest) => (name === "electron" ? { autoUpdater } : load(name, ...rest));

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

const [Updater, platform] = {
  nsis: [NsisUpdater, "win32"],
  mac: [MacUpdater, "darwin"],
  appimage: [AppImageUpdater, "linux"],
  deb: [DebUpdater, "linux"],
  rpm: [RpmUpdater, "linux"],
}[kind];
const updater = new Updater(null, app);
updater.httpExecutor = new NodeExecutor();
// The library's own way to act as another system.
updater._testOnlyOptions = { platform, isUseDifferentialDownload: !WHOLE };
updater.logger = Object.fromEntries(
  ["info", "warn", "error"].map((level) => [level, (message) => log.push(`${level}: ${message}`)]),
);
updater.autoInstallOnAppQuit = false;
updater.setFeedURL({ provider: "generic", url, channel: CHANNEL });

const { isUpdateAvailable, updateInfo, downloadPromise } = await updater.checkForUpdates();
const [file] = (await downloadPromise) ?? [];
const received = [...sockets].reduce((sum, socket) => sum + socket.bytesRead, 0);
const offered = isUpdateAvailable ? updateInfo.version : null;
const { releaseNotes: notes, critical } = updateInfo;
console.log(JSON.stringify({ offered, notes, critical, file, received, exchanges, log }));
updater.closeServerIfExists?.();
