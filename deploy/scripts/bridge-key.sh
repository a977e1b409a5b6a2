#!/bin/sh
# Gives the bridge its key and Orthanc's password, in the .env file that it reads.
# This first key is also what lets the service listen beyond loopback.
set -eu
umask 077
cd "${SECRETS:-/secrets}"

if [ ! -s bridge/.env ]; then
    # A start that was cut short may have left a key that nobody holds.
    brainslice keys revoke bridge > /dev/null 2>&1 || true
    added=$(brainslice keys add bridge --scope classify)
    {
        echo "BRAINSLICE_API_KEY=$(echo "$added" | tail -n 1)"
        echo "BRAINSLICE_ORTHANC_URL=http://brainslice:$(cat orthanc/password)@${ORTHANC:-orthanc:8042}"
    } > bridge/.env.new
    mv bridge/.env.new bridge/.env
fi
