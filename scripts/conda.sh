# Sourced from the root: installs programs from conda-forge under target/platforms/.
kept=$PWD/target/platforms

# conda_env NAME MICROMAMBA_ARGUMENT...: makes $kept/NAME, unless it has been made with the same arguments.
conda_env() {
  local folder=$kept/$1
  shift
  [ "$(cat "$folder/pins" 2>/dev/null)" = "$*" ] && return
  command -v micromamba >/dev/null || { echo "$0 needs micromamba, to install $*" >&2; exit 1; }
  echo "== installing $*"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/pins"
}
