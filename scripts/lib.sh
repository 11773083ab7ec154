# Shared by the set-up and lab scripts. Built tools live outside the checkout, so clones share them.
PAWL_CACHE_DIR=${PAWL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pawl}

say() { echo "==> $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" | tail -n 60 >&2; die "failed: $*"; }
}

debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  say "installing $*"
  quietly apt-get update
  quietly env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# conda_env DIR PACKAGE...: installs from conda-forge, unless DIR already holds exactly that list.
conda_env() {
  local dir=$1 client; shift
  [ "$(cat "$dir/.packages" 2>/dev/null)" = "$*" ] && return
  client=$(conda_client) || die "cannot install $*: put micromamba, mamba or conda on PATH"
  say "installing $*"
  rm -rf "$dir"
  quietly "$client" create --yes --prefix "$dir" --override-channels --channel conda-forge "$@"
  echo "$*" >"$dir/.packages"
}

# Brings the lab up until the calling script ends. One that is up already is used and left up.
ensure_lab() {
  if test/lab/lab is-up; then return; fi
  trap 'test/lab/lab down' EXIT
  test/lab/lab up
}
