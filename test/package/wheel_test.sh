#!/usr/bin/env bash
# wheel_test.sh WHAT [PYTORCH_VERSION...]: installs a wheel, or a git URL, in a fresh environment
# outside the checkout and uses it with no compiler in reach. Then it runs the package's tests with
# each version of PyTorch.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
what=$1
[ ! -e "$what" ] || what=$(realpath "$what")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv env
pip=(env/bin/pip install --quiet --disable-pip-version-check --no-compile)
"${pip[@]}" "$what"
env -i PATH="$work/env/bin" python -c '
import numpy, sheaf
bags = sheaf.Segments.from_keys([1, 0, 1])
assert sheaf.median(numpy.array([1.0, 5, 2]), bags).tolist() == [5, 1.5]'
env -i PATH="$work/env/bin" sheaf-mil demo | grep top_instance_planted

if [[ $what = *.whl ]]; then
  # Only what every Linux has, and NVIDIA's, may come from outside the wheel.
  for file in env/lib/*/site-packages/sheaf/{_core*.so,_mil*.so,sheaf-mil}; do
    ldd "$file"
  done >loaded
  usual='lib(c|m|z|stdc\+\+|gcc_s|resolv|rt|dl|pthread|cublas|cublasLt)\.so|linux-vdso|ld-linux'
  if grep -Ev "=> $work/|$usual" loaded; then exit 1; fi
  grep -q "GCC RUNTIME LIBRARY EXCEPTION" env/lib/*/site-packages/sheaf_tensor-*/licenses/libgomp1
fi

for version in "${@:2}"; do
  "${pip[@]}" pytest hypothesis pandas "torch==$version"
  env/bin/python -m pytest -q "$root/python/tests"
done
echo "The package works as installed."
