# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this one
# What the scripts share: installing what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/trainerd
python=$cache/venv/bin/python
peer_python=$cache/peers/bin/python

tool_packages=(gcc libc6-dev make ninja-build cmake pkg-config protobuf-c-compiler)
library_packages=(
    libwebp-dev libgif-dev libmpg123-dev libsoxr-dev libmicrohttpd-dev
    libuv1-dev libpng-dev zlib1g-dev libjpeg-dev libtiff-dev libexif-dev libstb-dev libisal-dev
    libprotobuf-c-dev libjansson-dev libcsv-dev libsndfile1-dev libsnappy-dev
    libsystemd-dev libutf8proc-dev libpcre2-dev libcurl4-openssl-dev libmd-dev
)
build_packages=("${tool_packages[@]}" "${library_packages[@]}")
mpi_packages=(libopenmpi-dev openmpi-bin)
fuzz_packages=(clang libclang-rt-dev libcriterion-dev)

base_modules=(pytest pytest-xdist numpy pillow tifffile google-crc32c)
tensorflow_modules=(tensorflow tensorboard setuptools)
[[ $(uname -m) != x86_64 ]] || tensorflow_modules[0]=tensorflow-cpu

say() {
    printf '== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Prints the comment at the top of the calling script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; as root, run: $*"
    fi
}

# need_packages DEBIAN_PACKAGE...
need_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt-get. If a step fails, install its equivalents of:"
        printf '%s\n' "$@" | sort -u | xargs | fold -sw 80 >&2
        return
    fi
    local missing
    mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
        <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    as_root apt-get update -qq || say "Some package lists could not be updated"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_modules PYTHON_PACKAGE...: installs them for $python, at the versions that are pinned.
need_modules() {
    if [[ ! -x $cache/venv/bin/pip ]]; then
        need_packages python3-venv
        say "Making a Python environment in $cache/venv"
        "${TRAINERD_PYTHON:-/usr/bin/python3}" -m venv --clear "$cache/venv"
    fi
    "$python" -m pip install -q --disable-pip-version-check -c "$root/tests/constraints.txt" "$@" ||
        die "cannot install $*. The pinned versions are for Python 3.11: to use another" \
            "interpreter, remove $cache/venv and set TRAINERD_PYTHON"
}

# PyTorch, timm and JAX get an environment of their own, as they need another NumPy than TensorFlow.
# need_peers NAME...: installs `torch`, which brings timm, or `jax` for $peer_python.
need_peers() {
    local folder=$cache/peers name
    local -A conda=(
        [torch]="pytorch-cpu=2.10.0 torchvision=0.25.0=cpu* timm=1.0.27 huggingface_hub=1.32.0"
        [jax]="jax=0.10.2 jaxlib=0.10.2=cpu*"
    ) pip=(
        [torch]="torch==2.10.0 torchvision==0.25.0 timm==1.0.27 huggingface_hub==1.32.0"
        [jax]="jax==0.10.2"
    )
    local present='import importlib.util as u, sys; assert u.find_spec(sys.argv[1])' words
    for name in "$@"; do
        "$peer_python" -c "$present" "${name/torch/timm}" 2>/dev/null && continue
        say "Installing $name into $folder"
        if command -v micromamba >/dev/null && [[ ! -f $folder/pyvenv.cfg ]]; then
            read -ra words <<<"${conda[$name]}"
            micromamba "$([[ -d $folder/conda-meta ]] && echo install || echo create)" -q -y \
                -p "$folder" -c conda-forge python=3.12 "${words[@]}" >&2
        else
            [[ $name != torch ]] || say "PyPI's PyTorch brings gigabytes of GPU libraries; with" \
                "micromamba installed, this script takes conda-forge's CPU build."
            read -ra words <<<"${pip[$name]}"
            [[ -x $peer_python ]] || "$python" -m venv "$folder"
            "$peer_python" -m pip install -q --disable-pip-version-check "${words[@]}" >&2
        fi
    done
}

# configure FOLDER [CMAKE_OPTION...]. A new folder uses Ninja, which does not wait between libraries.
configure() {
    local -x CMAKE_GENERATOR=${CMAKE_GENERATOR:-$(command -v ninja >/dev/null && echo Ninja)}
    cmake -S "$root" -B "$1" --log-level=WARNING --no-warn-unused-cli "${@:2}" >/dev/null
}

# build FOLDER [TARGET...]: silent unless it fails.
build() {
    local targets=("${@:2}") log=$1/build.log
    say "Building in ${1#"$root"/}"
    cmake --build "$1" --parallel "$(nproc)" --target "${targets[@]:-all}" >"$log" 2>&1 && return
    grep -v '^\[' "$log" >&2
    return 1
}

# build_fuzzers NAME...|all
build_fuzzers() {
    local names=("$@")
    [[ $1 != all ]] || mapfile -t names < <(basename -s .c "$root"/tests/fuzz/*.c)
    configure "$root/build/fuzz" -DCMAKE_C_COMPILER=clang -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON \
        -DTRAINERD_SANITIZE=fuzzer-no-link,address,undefined
    build "$root/build/fuzz" "${names[@]/#/fuzz_}"
}
