#!/bin/bash
# Installs or upgrades enose as a systemd service: sudo deploy/install.sh
#
# It runs from a checkout, or with no network from a folder that bundle.sh made. The configuration and the data are
# kept, and a version that does not start is taken back.
#
# With --prefix DIR, all of it goes under DIR, the user included, and nothing is started. SYSTEMCTL may then name a
# program that stands in for systemctl. PYTHON names another interpreter; the service cannot see one under /home.
set -euo pipefail
umask 022

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

prefix=
if [[ $# == 2 && $1 == --prefix ]]; then
    prefix=$(realpath -m "$2")
    [[ $prefix =~ ^(/[[:alnum:]._-]+)+$ ]] || fail "the prefix must be a folder named in letters, digits and . _ -"
elif [[ $# != 0 ]]; then
    fail "usage: sudo $0 [--prefix DIR]"
fi

here=$(dirname "$(realpath "$0")")
python=${PYTHON:-/usr/bin/python3}
home=$prefix/opt/enose
config=$prefix/etc/enose/enose.toml
systemctl=systemctl
[[ -z $prefix ]] || systemctl=${SYSTEMCTL:-true}

check_machine() {
    [[ $EUID == 0 ]] || fail "run it with sudo"
    [[ -n $prefix || -d /run/systemd/system ]] || fail "systemd is not running here. Start \`enose serve\` another way"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) or sys.maxsize < 2**32)' ||
        fail "enose needs a 64-bit Python 3.11 or later, as in 64-bit Raspberry Pi OS from Bookworm on"
    "$python" -c 'import ensurepip' 2>/dev/null || fail "Python has no venv module: sudo apt-get install python3-venv"
}

# place FROM TO MODE: whole or not at all, with the paths in it moved under the prefix.
place() {
    mkdir -p "$(dirname "$2")"
    sed -E "s#/(opt|etc|var/lib)/enose#$prefix&#g" "$1" >"$2.new"
    chmod "$3" "$2.new"
    sync "$2.new"
    mv "$2.new" "$2"
}

build() {
    local wheels=("$here"/enose-*.whl) from=("$here/..")
    [[ ! -f ${wheels[0]} ]] || from=(--no-index --find-links "$here" "${wheels[@]}")
    echo "Installing into $release"
    chmod 755 "$release"
    "$python" -m venv "$release"
    "$release/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "${from[@]}" ||
        fail "the packages could not be installed. Nothing was changed"
    cp "$here/enose.service" "$here/70-enose.rules" "$release"
    sync --file-system "$release"
}

prepare_user_and_settings() {
    local owner
    mkdir -p "$prefix/etc"
    systemd-sysusers --root="${prefix:-/}" - <"$here/enose.sysusers"
    owner=$(grep ^enose: "$prefix/etc/passwd" | cut -d: -f3,4)
    mkdir -p "$prefix/var/lib"
    install -d -m 750 -o "${owner%:*}" -g "${owner#*:}" "$prefix/var/lib/enose"
    place "$here/enose.toml" "$config.example" 644
    [[ -e $config ]] || cp "$config.example" "$config"
    # It may hold a token.
    chown "0:${owner#*:}" "$config"
    chmod 640 "$config"
}

# Prints the data folder, or what the new version finds wrong with the configuration.
check_settings() {
    "$release/bin/python" -I - "$config" <<'END'
import sys
from pathlib import Path

from enose_daemon.config import read_config
from enose_daemon.lab.settings import settings_from

try:
    print(settings_from(read_config(Path(sys.argv[1]))).data)
except ValueError as error:
    sys.exit(str(error))
END
}

wait_for_the_run() {
    local told=
    while "$systemctl" is-active --quiet enose &&
        [[ $("$previous/bin/enose" status --json --config "$config" 2>/dev/null) == *'"busy": true'* ]]; do
        [[ -n $told ]] || echo "Waiting for the run in progress to end. Ctrl-C leaves everything as it was."
        told=yes
        sleep 1
    done
}

switch_to() {
    place "$1/enose.service" "$prefix/etc/systemd/system/enose.service" 644
    place "$1/70-enose.rules" "$prefix/etc/udev/rules.d/70-enose.rules" 644
    ln -sfn "$1" "$home/next"
    mv -T "$home/next" "$home/current"
    sync "$home"
    "$systemctl" daemon-reload
}

take_back() {
    "$systemctl" stop enose
    switch_to "$previous"
    # The old version refuses a database that the new one has migrated, so it gets the copy from just before.
    for backup in "$data"/backups/before-upgrade-from-*.db; do
        if [[ $backup -nt $release/installed ]]; then
            "$previous/bin/enose" restore --config "$config" "$backup" || true
        fi
    done
    "$systemctl" start enose || fail "the previous version does not start either. See: journalctl -u enose"
    fail "the new version did not start, and the previous one is running again. See: journalctl -u enose"
}

remove_unless_in_force() {
    [[ $home/current -ef $release ]] || rm -rf "$release"
}

check_machine
mkdir -p "$home/releases" "$prefix/usr/local/bin"
exec 9>"$home/install.lock"
flock --nonblock 9 || fail "another installation is going on"
previous=$(readlink "$home/current" || true)
# A venv cannot be moved, so each version is built in a folder of its own, beside the one that is running.
release=$(mktemp -d "$home/releases/XXXXXX")
trap remove_unless_in_force EXIT

build
prepare_user_and_settings
data=$(check_settings) || fail "mend $config and run this again. Nothing was changed"
[[ -z $previous ]] || wait_for_the_run

# From here on, a dropped SSH connection must not leave the daemon stopped.
trap '' HUP INT
touch "$release/installed"
switch_to "$release"
ln -sfn "$home/current/bin/enose" "$prefix/usr/local/bin/enose"
systemctl --quiet --root="${prefix:-/}" enable enose
if [[ -z $prefix ]]; then
    { udevadm control --reload && udevadm trigger --subsystem-match=tty; } || echo "Plug the board in again." >&2
fi
if ! "$systemctl" restart enose; then
    [[ -z $previous ]] || take_back
    fail "enose is installed, but did not start. See: journalctl -u enose"
fi
find "$home/releases" -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
echo "$("$release/bin/enose" --version) is installed. Its settings are in $config. Next: enose status"
