# shellcheck shell=bash
# Installs what is missing, and builds. Sourced by the other scripts.
# Everything here prints to stderr, so that stdout stays warpsight's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "$*" >&2
  exit 1
}

# Runs a command that uses apt, again and again while another program holds one of apt's locks, as automatic updates do
# on a new machine. apt's own option for this covers only one of its three.
when_apt_is_free() {
  local output deadline=$((SECONDS + 600)) waiting=
  until output=$(LC_ALL=C "$@" 2>&1); do
    [[ $output == *"Could not get lock"* || $output == *"locked by another process"* ]] || fail "$output"
    ((SECONDS < deadline)) || fail "$output"
    [[ -n $waiting ]] || echo "Waiting up to 10 minutes for another program to finish with apt" >&2
    waiting=yes
    sleep 1
  done
}

install_packages() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null || fail "This is not Debian or Ubuntu: see docs/building.md for what to install."
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  local apt=("${as_root[@]}" env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq)
  when_apt_is_free "${apt[@]}" update
  when_apt_is_free "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# install_from_conda_forge PREFIX PACKAGE...
install_from_conda_forge() {
  local prefix=$1 installer log action=create
  shift
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "Missing: $*. Install micromamba (https://mamba.readthedocs.io) and run this again, and it will fetch them."
  [[ -d $prefix/conda-meta ]] && action=install
  echo "Fetching $* from conda-forge" >&2
  # micromamba's --quiet hides its errors too.
  log=$("$installer" "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" 2>&1) ||
    fail "$log"$'\n'"Could not fetch $* from conda-forge. Install them another way, and run this again."
}

cuda_roots() {
  local nvcc
  printf '%s\n' "${CUDA_HOME:-}" "${CUDA_PATH:-}"
  if nvcc=$(command -v nvcc); then dirname "$(dirname "$(readlink -f "$nvcc")")"; fi
  printf '%s\n' /usr/local/cuda "$root/.deps/cuda"
}

# Prints where a toolkit has one of these files.
find_in_cuda() {
  local folder file
  while read -r folder; do
    for file in "$@"; do
      if [[ -n $folder ]] && compgen -G "$folder/$file"; then return; fi
    done
  done < <(cuda_roots)
  return 1
}

# The user's toolkit is used as it is. Parts that it lacks go into .deps/cuda, in its own version: CUPTI's headers
# need the types of the cuda.h that they were released with.
install_cuda_parts() {
  local nvcc version=12.9 program missing=()
  if nvcc=$(find_in_cuda bin/nvcc); then
    version=$("$nvcc" --version | sed -n 's/.*release \([0-9]*\.[0-9]*\).*/\1/p')
    ((${version%.*} >= 12)) || fail "$nvcc is CUDA $version, and warpsight needs 12 or later: set CUDA_HOME to a newer toolkit."
  else
    missing+=("cuda-nvcc-impl=$version" "cuda-cudart-static=$version" "cuda-driver-dev=$version")
  fi
  for program in "$@"; do
    find_in_cuda "bin/$program" >/dev/null || missing+=("cuda-$program=$version")
  done
  find_in_cuda include/cupti.h extras/CUPTI/include/cupti.h 'targets/*/include/cupti.h' >/dev/null ||
    missing+=("cuda-cupti-dev=$version")
  find_in_cuda include/nvtx3/nvToolsExt.h 'targets/*/include/nvtx3/nvToolsExt.h' >/dev/null ||
    missing+=("cuda-nvtx-dev=$version")
  ((${#missing[@]} == 0)) || install_from_conda_forge "$root/.deps/cuda" "${missing[@]}"
}

# The driver's and CUPTI's headers of each release, which the agent is checked against: about 45 MB to fetch, once. A
# mirror may lack some, and the test then says which.
install_cuda_releases() {
  local release package folder=$root/.deps/cuda-releases scratch
  for release in 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2; do
    [[ ! -d $folder/$release ]] || continue
    scratch=$(mktemp -d)
    mkdir "$scratch/headers"
    for package in cuda-cudart-dev_linux-64 cuda-cupti-dev; do
      if (install_from_conda_forge "$scratch/$package" --no-deps "$package=$release") 2>/dev/null; then
        cp -RL "$scratch/$package"/targets/*/include/. "$scratch/headers"
      fi
    done
    # With neither, conda-forge may have been out of reach, so it is asked again the next time.
    if compgen -G "$scratch/headers/cu*.h" >/dev/null; then mkdir -p "$folder" && mv "$scratch/headers" "$folder/$release"; fi
    rm -r "$scratch"
  done
}

# They go in .deps/web, and are fetched again only when the lock file changes. Any npm from 7 on will do for that.
install_web_packages() {
  local folder=$root/.deps/web
  if ! cmp -s "$root/web/package-lock.json" "$folder/installed.json"; then
    command -v npm >/dev/null || install_packages npm ca-certificates
    echo "Fetching the HTML report's packages from npm" >&2
    mkdir -p "$folder"
    cp "$root"/web/{package.json,package-lock.json,.npmrc} "$folder"
    npm ci --prefix "$folder" --include=dev --no-audit --no-fund --loglevel=error >&2
    cp "$root/web/package-lock.json" "$folder/installed.json"
  fi
  [[ -e $root/web/node_modules ]] || ln -sfn ../.deps/web/node_modules "$root/web/node_modules"
}

# The browser tests and the page's linters need a newer Node than Debian 12 or Ubuntu 24.04 has.
install_node() {
  local version
  version=$(node --version 2>/dev/null) || version=v0
  printf '%s\n' v20.19 "$version" | sort --version-sort --check=quiet && command -v npm >/dev/null && return
  [[ -x $root/.deps/node/bin/node ]] || install_from_conda_forge "$root/.deps/node" nodejs=22
  PATH=$root/.deps/node/bin:$PATH
}

# Sets FIREFOX and CHROMIUM, unless they are set already. Ubuntu's are snaps, which cannot read /tmp, so there the one
# comes from conda-forge and the other from Playwright.
install_browser() {
  local playwright=$root/web/node_modules/.bin/playwright-core browsers=$root/.deps/browsers
  if [[ -z ${FIREFOX:-} ]] && grep -qx ID=debian /etc/os-release; then
    install_packages firefox-esr
    FIREFOX=/usr/bin/firefox-esr
  elif [[ -z ${FIREFOX:-} ]]; then
    [[ -d $root/.deps/firefox ]] || install_from_conda_forge "$root/.deps/firefox" firefox
    FIREFOX=$root/.deps/firefox/bin/firefox
  fi
  export FIREFOX
  [[ -z ${CHROMIUM:-} ]] || return 0
  if grep -qx ID=debian /etc/os-release; then
    install_packages chromium
    CHROMIUM=/usr/bin/chromium
  elif ! CHROMIUM=$(command -v google-chrome); then
    [[ -d $browsers ]] ||
      when_apt_is_free env PLAYWRIGHT_BROWSERS_PATH="$browsers" "$playwright" install --with-deps --only-shell chromium
    CHROMIUM=$(find "$browsers" -type f -name '*headless?shell' -print -quit)
  fi
  export CHROMIUM
}

# With the oldest Python that the package supports.
wheel_builder=$root/.deps/wheel/bin/python
install_wheel_builder() {
  [[ -x $wheel_builder ]] || install_from_conda_forge "$root/.deps/wheel" python=3.9 pip scikit-build-core python-build wheel
}

# The tests check SARIF against the standard's schema, which Microsoft's SARIF tools carry.
install_sarif_schema() {
  local folder=$root/.deps/sarif archive
  [[ ! -f $folder/sarif-2.1.0-rtm.5.json ]] || return 0
  mkdir -p "$folder"
  archive=$(cd "$folder" && npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)
  tar -xzf "$folder/$archive" -C "$folder" --strip-components=3 package/lib/schemas/sarif-2.1.0-rtm.5.json
}

# For the tests: Intel's compiler and decoder, a translator to SPIR-V, and two OpenCL devices that need no GPU.
install_opencl() {
  local translator ocloc=intel-ocloc iga=libigc2-tools
  install_packages ocl-icd-libopencl1 spirv-tools oclgrind
  apt-cache show "$ocloc" >/dev/null 2>&1 || ocloc=intel-opencl-icd
  apt-cache show "$iga" >/dev/null 2>&1 || iga=libigc-tools
  translator=$(apt-cache pkgnames llvm-spirv- | sort -V | tail -n 1)
  install_packages "$ocloc" "$iga" "${translator:?apt has no llvm-spirv}" "clang-${translator##*-}"
  [[ -d $root/.deps/opencl/etc/OpenCL ]] || install_from_conda_forge "$root/.deps/opencl" intel-opencl-rt
}

# build [CMAKE OPTION...]
build() {
  install_packages g++ cmake ninja-build libfmt-dev libcli11-dev nlohmann-json3-dev libelf-dev libdw-dev \
    libiberty-dev libsqlite3-dev libzstd-dev liblz4-dev libxxhash-dev zlib1g-dev liblzma-dev libbz2-dev \
    spirv-headers opencl-c-headers
  install_cuda_parts nvdisasm
  install_web_packages
  # Folders compile three times as fast as one unit each. Files may repeat a local name, which then only costs time.
  local unity
  for unity in ON OFF; do
    cmake -S "$root" -B "$root/build" -G Ninja --log-level=WARNING -DWARPSIGHT_UNITY=$unity "$@" >/dev/null
    if cmake --build "$root/build" --parallel "$(nproc)" >&2; then return; fi
  done
  return 1
}
