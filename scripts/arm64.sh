# shellcheck shell=bash disable=SC2034,SC2154 # shares variables with setup.sh and its callers
# Cross-building for arm64 on Debian. The libraries are unpacked into a folder of their own, so the
# machine's packages stay as they are.

arm64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
arm64_root=$cache/arm64

unpack_arm64_packages() {
    local work=$arm64_root.tmp file link
    rm -rf "$work"
    mkdir -p "$work"/{lists/partial,cache/archives/partial,root}
    touch "$work/status"
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::lists=$work/lists" -o "Dir::State::status=$work/status"
        -o "Dir::Cache=$work/cache" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)"
    )
    "${apt[@]}" update || say "Some package lists could not be updated"
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for file in "$work"/cache/archives/*.deb; do
        dpkg-deb -x "$file" "$work/root"
    done
    while IFS= read -r link; do
        ln -sfnr "$work/root$(readlink "$link")" "$link"
    done < <(find "$work/root" -lname '/*')
    echo "$*" >"$work/root/packages"
    rm -rf "$arm64_root"
    mv "$work/root" "$arm64_root"
    rm -rf "$work"
}

# configure_arm64 FOLDER
configure_arm64() {
    local packages=(libc6-dev libcriterion-dev "${library_packages[@]}")
    if [[ $(cat "$arm64_root/packages" 2>/dev/null) != "${packages[*]}" ]]; then
        say "Unpacking arm64 libraries into $arm64_root"
        unpack_arm64_packages "${packages[@]}"
    fi
    configure "$1" --toolchain "$root/scripts/arm64.cmake" -DTRAINERD_WERROR=ON \
        "-DCMAKE_SYSROOT=$arm64_root"
}
