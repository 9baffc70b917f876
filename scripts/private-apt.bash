#!/bin/bash
# Sourced by the scripts that download Debian packages without installing them. Needs no root.
# The caller provides `die` and a folder, `$scratch`. DEBIAN_MIRROR overrides Debian's archive.
# shellcheck disable=SC2154  # scratch is the caller's

# Gives apt a state folder of its own, and none of the machine's hooks. Extra settings are read
# from standard input.
prepare_apt() {
    local state=$scratch/apt-$1
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    cat >"$state/conf" <<<"$(cat)
        #clear APT::Update::Pre-Invoke;
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
        Dir::State::Lists \"$state/lists\";
        Dir::Cache \"$state\";
        Acquire::Languages none;
        Acquire::Retries 3;
        APT::Install-Recommends false;
        APT::Sandbox::User \"$(id -un)\";
        Debug::NoLocking true;"
    apt_get "$1" -qq update
}

apt_get() {
    apt-get -c "$scratch/apt-$1/conf" "${@:2}"
}

debian_mirror() {
    local mirror=${DEBIAN_MIRROR:-}
    # shellcheck disable=SC2016  # apt expands the field, not the shell
    [[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    if [[ ! $mirror && -r /usr/sbin/debootstrap ]]; then
        mirror=$(sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' /usr/sbin/debootstrap)
    fi
    [[ $mirror ]] || die "no Debian mirror is known: install debootstrap or set DEBIAN_MIRROR"
    echo "$mirror"
}

# Likewise for a suite of Debian's, whatever this machine runs and has installed. A third
# argument, deb-src, adds its sources.
prepare_debian_apt() {
    local name=$1 suite=$2 kinds=(deb "${@:3}") kind mirror
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    [[ -r $keyring ]] || die "$keyring is missing: install debian-archive-keyring"
    mirror=$(debian_mirror)
    for kind in "${kinds[@]}"; do
        echo "$kind [signed-by=$keyring] $mirror $suite main"
    done >"$scratch/$suite.list"
    prepare_apt "$name" <<<"
        Dir::Etc::SourceList \"$scratch/$suite.list\";
        Dir::Etc::SourceParts /dev/null;
        Dir::State::status /dev/null;"
}
