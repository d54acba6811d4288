#!/bin/sh
# Usage: sh fetch.sh FILE SHA256 FOLDER
# Unpacks Caffe's source package into FOLDER. It comes from the URL in CAFFE_SOURCE, or else from the pool of any of
# this system's apt sources: a mirror has one pool for all releases. Whatever its origin, it must have this hash.
set -eu

file=$1 sha256=$2 folder=$3
archive=$(mktemp -d)/caffe.tar.gz

locations() {
    if [ -n "${CAFFE_SOURCE:-}" ]; then
        echo "$CAFFE_SOURCE"
        return
    fi
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | sort -u | while read -r mirror; do
        echo "${mirror}pool/main/c/caffe/$file"
        echo "${mirror}pool/universe/c/caffe/$file"
    done
}

for url in $(locations); do
    if /usr/lib/apt/apt-helper download-file "$url" "$archive" "SHA256:$sha256"; then
        mkdir -p "$folder"
        exec tar -xzf "$archive" -C "$folder" --no-same-owner
    fi
done
echo "$file was not found with SHA-256 $sha256." >&2
echo "Set GPU_IMAGES_CAFFE_SOURCE (for docker build: --build-arg CAFFE_SOURCE) to the URL of a copy." >&2
exit 1
