#!/bin/sh
# Installs the current release. To choose, run: sh -s -- --version VERSION --dir FOLDER
# Nothing is installed unless the download has the SHA-256 written below.
set -eu

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null 2>&1
}

main() {
  version='' dir='' aliases=''
  # SETTINGS
  dir=${INSTALL_DIR:-$dir} version=${INSTALL_VERSION:-$version}
  while [ $# -gt 0 ]; do
    case "$1" in
      --version=* | --dir=*) flag=${1%%=*} value=${1#*=} ;;
      --version | --dir) flag=$1 value=${2:-} && [ $# -gt 1 ] && shift ;;
      -h | --help) printf 'usage: install.sh [--version VERSION] [--dir FOLDER]\nThe folder is %s by default.\n' "$dir" && exit ;;
      *) fail "$1 is no option; use --version VERSION or --dir FOLDER" ;;
    esac
    [ -n "$value" ] || fail "$flag needs a value"
    if [ "$flag" = --dir ]; then dir=$value; else version=$value; fi
    shift
  done
  version=${version#v}
  [ "$version" != latest ] || version=''

  case "$(uname -s)" in
    Darwin) os=macos ;;
    Linux) os=linux ;;
    *) fail "this script is for macOS and Linux; on Windows use install.ps1" ;;
  esac
  case "$(uname -m)" in
    arm64 | aarch64) arch=arm64 ;;
    x86_64 | amd64) arch=x64 ;;
    *) fail "there is no release for $(uname -m)" ;;
  esac

  release='' url='' sha256='' format='' path='' alone=''
  case "$os-$arch@$version" in
    # RELEASES
    *) ;;
  esac
  [ -n "$release" ] || fail "no release ${version:+$version }is offered for $os-$arch"

  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  if has curl; then
    curl -fsSL -o "$work/archive" "$url" || fail "cannot download $url"
  elif has wget; then
    wget -q -O "$work/archive" "$url" || fail "cannot download $url"
  else
    fail "curl or wget is needed"
  fi

  if has sha256sum; then
    actual=$(sha256sum <"$work/archive")
  elif has shasum; then
    actual=$(shasum -a 256 <"$work/archive")
  else
    fail "sha256sum or shasum is needed to verify the download"
  fi
  [ "${actual%% *}" = "$sha256" ] || fail "checksum mismatch: expected $sha256, got ${actual%% *}"

  # Unpacking an only file to standard output keeps its path from mattering.
  case "$alone-$format" in
    true-zip) unzip -p "$work/archive" >"$work/program" ;;
    true-*) tar -xOf "$work/archive" >"$work/program" ;;
    *-zip) unzip -qq "$work/archive" -d "$work/all" && cp -- "$work/all/$path" "$work/program" ;;
    *) mkdir "$work/all" && tar -xf "$work/archive" -C "$work/all" && cp -- "$work/all/$path" "$work/program" ;;
  esac || fail "cannot unpack the download; is the program for a $format installed, such as unzip or xz?"

  target=$dir/${path##*/}
  [ ! -d "$target" ] || fail "$target is a folder"
  mkdir -p -- "$dir"
  cp -- "$work/program" "$target.new.$$"
  chmod -- 755 "$target.new.$$"
  mv -f -- "$target.new.$$" "$target"
  printf 'installed %s as %s\n' "$release" "$target"
  for name in $aliases; do
    [ "$dir/$name" != "$target" ] || continue
    [ ! -d "$dir/$name" ] || fail "$dir/$name is a folder"
    ln -sf -- "${path##*/}" "$dir/$name"
    printf 'it also runs as %s\n' "$name"
  done
  case ":$PATH:" in
    *":$dir:"*) ;;
    *) printf 'add %s to your PATH to run it by name\n' "$dir" ;;
  esac
}

# Called on the last line, so that a script cut short in transit does nothing.
main "$@"
