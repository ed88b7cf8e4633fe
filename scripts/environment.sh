# Builds the conda environment of environment.yml outside the checkout, and enters it.
# Sourced by ./dev.

export TAILRACE_CACHE=${TAILRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tailrace}

# Creates the environment that FILE describes at PREFIX, with any conda, or else with conda's own
# library from PyPI.
create_environment() {
  local file=$1 prefix=$2 conda rattler=$TAILRACE_CACHE/rattler
  for conda in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    [ -n "$conda" ] && command -v "$conda" >/dev/null || continue
    "$conda" env create --yes --quiet --prefix "$prefix" --file "$file"
    return
  done
  if [ -d "$rattler/rattler" ] ||
    python3 -m pip install --quiet --target "$rattler" 'py-rattler>=0.15,<1'; then
    PYTHONPATH=$rattler python3 scripts/create_environment.py "$file" "$prefix"
    return
  fi
  cat <<'TEXT'
dev: this needs Python 3 with pip, or else micromamba, mamba or conda.
Install micromamba (one file, no root), then run this again:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
TEXT
  return 1
}

# Prints the prefix of the environment that FILE describes, creating it if need be. The prefix is
# named after the file's content, so an edit gives a new one and older checkouts keep theirs.
ensure_environment() {
  local file=$1 prefix
  prefix=$TAILRACE_CACHE/env-$(grep -v '^ *#' "$file" | sha256sum | cut -c1-12)
  if [ ! -f "$prefix/.complete" ]; then
    mkdir -p "$TAILRACE_CACHE"
    (
      flock 9
      [ -f "$prefix/.complete" ] && exit
      echo "dev: installing $file into $prefix (once)" >&2
      rm -rf "$prefix"
      create_environment "$file" "$prefix" >&2 && touch "$prefix/.complete"
    ) 9>"$TAILRACE_CACHE/environment.lock" || return 1
  fi
  echo "$prefix"
}

enter_environment() {
  TAILRACE_ENV=$(ensure_environment environment.yml)
  export TAILRACE_ENV
  export PATH=$TAILRACE_ENV/bin:$PATH
  export PKG_CONFIG_PATH=$TAILRACE_ENV/lib/pkgconfig:$TAILRACE_ENV/share/pkgconfig
  export CCACHE_DIR=$TAILRACE_CACHE/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 # For precompiled headers.
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  export PYTHONNOUSERSITE=1
  unset PYTHONPATH PYTHONHOME
}

# ZooKeeper's C client is not on conda-forge. Where Debian's can be had, CMake finds it through this.
offer_zookeeper() {
  local prefix
  [ -z "${TAILRACE_ZOOKEEPER:-}" ] || return 0
  if prefix=$(ensure_debian_package libzookeeper-mt-dev); then
    export TAILRACE_ZOOKEEPER=$prefix/usr
  elif [ "${CI:-}" = true ]; then
    echo "dev: cannot fetch ZooKeeper's C client, and CI=true allows no build without it." >&2
    return 1
  fi
}

# Prints the folder into which the Debian package NAME is unpacked, with those of its dependencies
# that the machine lacks. Nothing is installed, so this needs no root and starts no service.
ensure_debian_package() {
  local name=$1 prefix=$TAILRACE_CACHE/debian-$1
  if [ ! -f "$prefix/.complete" ]; then
    command -v apt-get >/dev/null || { echo "there is no apt-get to fetch $name" >&2 && return 1; }
    mkdir -p "$TAILRACE_CACHE"
    (
      flock 9
      [ -f "$prefix/.complete" ] && exit
      rm -rf "$prefix" && mkdir -p "$prefix/apt/lists/partial" && cd "$prefix/apt" || exit
      # The machine's own package lists may be missing or stale.
      download_debian_package "$name" || {
        local private=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
        apt-get -qq "${private[@]}" update && download_debian_package "$name" "${private[@]}"
      } || exit
      for package in *.deb; do dpkg -x "$package" "$prefix" || exit; done
      rm -rf "$prefix/apt" && touch "$prefix/.complete"
    ) >&2 9>"$TAILRACE_CACHE/environment.lock" || return 1
  fi
  echo "$prefix"
}

download_debian_package() {
  local name=$1 plan
  shift
  plan=$(apt-get "$@" --simulate --no-install-recommends install "$name") || return 1
  { echo "$name" && awk '$1 == "Inst" { print $2 }' <<<"$plan"; } | sort -u |
    xargs apt-get -qq "$@" download
}

# Prints the prefix of a virtual environment with the PyPI packages that the requirements FILE
# lists, creating it if need be. It is named after the file's content and the Python that it wraps.
ensure_python_environment() {
  local file=$1 prefix
  prefix=$TAILRACE_CACHE/python-$({ grep -v '^ *#' "$file" && echo "$TAILRACE_ENV"; } |
    sha256sum | cut -c1-12)
  if [ ! -f "$prefix/.complete" ]; then
    (
      flock 9
      [ -f "$prefix/.complete" ] && exit
      rm -rf "$prefix"
      "$TAILRACE_ENV/bin/python" -m venv --without-pip "$prefix" &&
        "$TAILRACE_ENV/bin/python" -m pip --python "$prefix/bin/python" install --quiet \
          --no-compile --requirement "$file" &&
        touch "$prefix/.complete"
    ) >&2 9>"$prefix.lock" || return 1
  fi
  echo "$prefix"
}
