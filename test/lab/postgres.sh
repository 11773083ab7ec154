#!/usr/bin/env bash
# Builds Temporal's server and installs PostgreSQL, at the versions of docker-compose.yml. See docs/testing.md.
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
. "$here/../../scripts/lib.sh"
PAWL_LAB=${PAWL_LAB:-$PAWL_CACHE_DIR/lab}

version_of() { sed -n "s|^ *image: $1:||p" "$here/../../docker-compose.yml"; }

conda_env "$PAWL_LAB/postgres" "postgresql=$(version_of postgres)"

module=go.temporal.io/server@v$(version_of temporalio/auto-setup)
dir=$PAWL_LAB/temporal
[ "$(cat "$dir/.recipe" 2>/dev/null)" = "$module" ] && exit
say "building $module"
PATH=$PAWL_LAB/go/bin:$PATH
have go || conda_env "$PAWL_LAB/go" 'go-nocgo>=1.26.3'
rm -rf "$dir"
mkdir -p "$dir/bin"
cd "$dir"
source=$(go mod download -json "$module" | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
CGO_ENABLED=0 quietly go -C "$source" build -ldflags='-s -w' -o "$dir/bin/" ./cmd/server ./cmd/tools/sql
cp -r --no-preserve=mode "$source/schema/postgresql/v12" schema
# The image fills in this template with dockerize. The server can do that itself, in another dialect.
mkdir config
sed -E '1i # enable-template
  s/default \.Env\.(\w+) ("[^"]*"|\$\w+)/default \2 (env "\1")/g
  s/\.Env\.(\w+)/(env "\1")/g' "$source/docker/config_template.yaml" >config/docker.yaml
echo "$module" >.recipe
