#!/bin/sh
# Makes the stack's passwords on its first start, each in a volume that only its users mount.
set -eu
umask 077
cd "${SECRETS:-/secrets}"

for name in postgres orthanc; do
    if [ ! -s "$name/password" ]; then
        python -c 'import secrets; print(secrets.token_hex(24))' > "$name/password"
    fi
done
echo "*:*:brainslice:brainslice:$(cat postgres/password)" > postgres/pgpass
chown -R "${OWNER:-10001}" postgres orthanc bridge
