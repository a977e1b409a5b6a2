#!/bin/sh
# Starts Orthanc with the orthanc.json beside this script, keeping its data in the current folder.
set -eu

ORTHANC_PASSWORD=$(cat "${SECRETS:-/secrets}/orthanc/password")
export ORTHANC_PASSWORD="${ORTHANC_PASSWORD:?is empty}"
export ORTHANC_HTTP_PORT="${ORTHANC_HTTP_PORT:-8042}"
export ORTHANC_DICOM_PORT="${ORTHANC_DICOM_PORT:-4242}"
export ORTHANC_STABLE_S="${ORTHANC_STABLE_S:-60}"
export ORTHANC_MAX_MB="${ORTHANC_MAX_MB:-50000}"
export ORTHANC_STORAGE="$PWD/storage"
export PACS_AET="${PACS_AET:-PACS}"
export PACS_PORT="${PACS_PORT:-104}"
# Until a PACS is named, accept the Docker host, whose connections come from the gateway.
export PACS_HOST="${PACS_HOST:-$(ip -4 route show default | cut -d ' ' -f 3)}"

exec /usr/sbin/Orthanc "$(dirname "$0")/orthanc.json"
