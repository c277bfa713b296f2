#!/bin/bash
# Gathers all that a Pi with no network needs: deploy/bundle.sh NEW_FOLDER [PYTHON_VERSION [ARCHITECTURE]]
#
# Copy the folder to the Pi, and run the install.sh in it. This fails if any dependency, however indirect, has no wheel
# for the Pi. Run it on Linux and with the Pi's Python version: pip decides conditional dependencies by its own.
set -euo pipefail

folder=${1:?usage: bundle.sh NEW_FOLDER [PYTHON_VERSION [ARCHITECTURE]]}
version=${2:-3.11}
architecture=${3:-aarch64}
here=$(dirname "$(realpath "$0")")
pip=("${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check)

# Raspberry Pi OS Bookworm has glibc 2.36, and pip must be told of each older one.
platforms=(--platform "manylinux2014_$architecture")
for minor in {17..36}; do
    platforms+=(--platform "manylinux_2_${minor}_$architecture")
done

mkdir "$folder"
trap 'rm -rf "$folder"' ERR
"${pip[@]}" wheel --no-deps --wheel-dir "$folder" "$here/.."
"${pip[@]}" download --only-binary :all: --python-version "$version" "${platforms[@]}" --dest "$folder" "$folder"/*.whl
cp "$here"/{install.sh,enose.service,enose.sysusers,enose.toml,70-enose.rules} "$folder"
echo "Copy $folder to the Pi, and run there: sudo $(basename "$folder")/install.sh"
