#!/bin/sh
# Puts each program that is missing in FOLDER/bin, from its Debian or Ubuntu package and the packages that it needs.
# Nothing is installed: this needs no root, and no package gets to start a service or register an emulator.
# Usage: unpack.sh FOLDER PROGRAM=PACKAGE[:PATH]...    PATH is the program's place, by default usr/bin/PROGRAM.
set -eu

folder=$(mkdir -p "$1/bin" && cd "$1" && pwd -P)
shift
work=

apt() {
    apt-get -qq -o Acquire::Retries=3 -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" "$@"
}

unpack() { # PACKAGE ROOT
    if [ -z "$work" ]; then
        work=$(mktemp -d)
        trap 'rm -rf "$work"' EXIT
        mkdir -p "$work/lists/partial" "$work/archives/partial"
        # The machine's own hooks would write outside this folder.
        printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$work/apt.conf"
        apt -c "$work/apt.conf" update
    fi
    apt install -y --download-only --reinstall --no-install-recommends "$1" >/dev/null
    mkdir -p "$2"
    for archive in "$work"/archives/*.deb; do
        dpkg-deb --extract "$archive" "$2"
        rm "$archive"
    done
}

quoted() {
    printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

# Prints a script that runs a program with the libraries and fonts that were unpacked beside it.
launcher() { # ROOT PROGRAM
    libraries=$(find "$1" -name 'lib*.so*' -path '*/lib/*-linux-gnu/*' -printf '%h\n' | sort -u | paste -sd:)
    echo '#!/bin/sh'
    echo "export LD_LIBRARY_PATH=$(quoted "$libraries")"
    if [ -d "$1/etc/fonts" ]; then
        echo "export FONTCONFIG_PATH=$(quoted "$1/etc/fonts") XDG_DATA_HOME=$(quoted "$1/usr/share")"
    fi
    echo "exec $(quoted "$2") \"\$@\""
}

for wanted; do
    name=${wanted%%=*}
    package=${wanted#*=}
    path=usr/bin/$name
    case $package in *:*) path=${package#*:} package=${package%%:*} ;; esac
    PATH=$PATH:$folder/bin command -v "$name" >/dev/null && continue
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalent of: $package" >&2
        exit 3
    fi
    root=$folder/packages/$package
    echo "Unpacking $package into $root" >&2
    unpack "$package" "$root"
    program=$(realpath -m "$root/$path")
    [ -e "$program" ] || program=${program#"$root"} # A link into a package that the machine already has.
    if [ ! -x "$program" ]; then
        echo "The package $package has no $path here. Install $name yourself." >&2
        exit 3
    fi
    rm -f "$folder/bin/$name"
    if ldd "$program" 2>&1 | grep -q 'not found'; then
        launcher "$root" "$program" >"$folder/bin/$name"
        chmod +x "$folder/bin/$name"
    else
        ln -s "$program" "$folder/bin/$name"
    fi
done
