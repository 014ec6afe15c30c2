# Sourced from the root: makes the virtual environments under .venvs/ and puts our wheel into them.

# venv NAME PYTHON PIP_ARGUMENT...: makes .venvs/NAME, unless it has been made from the same pins.
venv() {
  local folder=.venvs/$1 python=$2 pins
  shift 2
  pins=$(for word in "$@"; do if [ -f "$word" ]; then cat "$word"; else echo "$word"; fi; done)
  [ "$(cat "$folder/pins" 2>/dev/null)" = "$pins" ] && return
  echo "== installing $folder"
  [ -x "$folder/bin/pip" ] || "$python" -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet --no-compile "$@"
  echo "$pins" >"$folder/pins"
}

# venv_over BASE NAME PIP_ARGUMENT...: makes .venvs/NAME, which has BASE's packages, our wheel too, behind its own.
venv_over() {
  local base=.venvs/$1/bin/python name=$2 packages='import sysconfig; print(sysconfig.get_path("purelib"))'
  shift 2
  [ -x ".venvs/$name/bin/pip" ] || "$base" -m venv ".venvs/$name"
  echo "import site; site.addsitedir(r'$("$base" -c "$packages")')" >"$(".venvs/$name/bin/python" -c "$packages")/base.pth"
  venv "$name" "$base" "$@"
}

# wheel NAME...: builds our wheel and the example's, and installs them into these environments.
wheel() {
  echo "== building the wheels"
  rm -rf target/wheels
  local build=(.venvs/newest/bin/maturin build --quiet --release --interpreter .venvs/newest/bin/python --out target/wheels)
  "${build[@]}"
  # With the same features it shares that build, and takes seconds.
  "${build[@]}" --manifest-path examples/thermostat/Cargo.toml --features envyard-python/standard
  for name in "$@"; do
    ".venvs/$name/bin/python" -m pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
  done
}

# reference_venvs: makes the environments of flatland-rl and of the trainers, whose pins rule out the newest ones.
reference_venvs() {
  venv flatland "${PYTHON:-python3}" --no-deps -r requirements/flatland.txt
  venv trainers "${PYTHON:-python3}" -r requirements/trainers.txt -r requirements/sb3.txt
}

venv newest "${PYTHON:-python3}" -r requirements/newest.txt
# One interpreter for every build, so that PyO3 is compiled once.
export PYO3_PYTHON=$PWD/.venvs/newest/bin/python
