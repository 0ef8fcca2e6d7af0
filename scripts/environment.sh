# Sourced by the other scripts: `enter NAME EXTRAS` makes the environment .venv-NAME if it is
# missing or older than pyproject.toml, and activates it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

enter() {
  local home=".venv-$1"
  if [ ! "$home/installed" -nt pyproject.toml ]; then
    echo "Setting up $home" >&2
    "${PYTHON:-python3}" -m venv "$home"
    "$home/bin/python" -m pip install --quiet --editable ".$2" >&2
    touch "$home/installed"
  fi
  export PATH="$PWD/$home/bin:$PATH"
}
