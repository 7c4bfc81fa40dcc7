# What the shell of a page's examples starts with.
# shellcheck shell=bash

mkdir ../bin
ln -s "$EXECUTABLE" "$TOOLS"/{manual/bin/pytest,lint/bin/mypy,mcp/bin/mcp-server-{git,time}} ../bin
install inventory ../bin
rm inventory
PATH=$PWD/../bin:$PATH:/usr/sbin
git init -q
git add -A
git -c user.name=Test -c user.email=test@example.invalid commit -q -m Start

# Takes back what earlier examples did to the project's files and the settings.
fresh() {
  git checkout -q .
  rm -rf results "$CREWHAND_HOME/config.yaml"
}

finished_run() {
  fresh
  crewhand run "Make the date tests pass" --agent coder --permissions auto "$@"
}

stopped_run() {
  finished_run --max-steps 1 || [ $? = 3 ]
}

mended() {
  grep 'WEEK = 7' src/dates.py
}

# open CONTROL PROGRAM ARGUMENT...: starts an application in place of the last, and waits until it shows the control.
open() {
  [ -z "${application:-}" ] || kill "$application"
  until [ -z "${application:-}" ] || ! crewhand gui dump --pid "$application"; do :; done >/dev/null 2>&1
  "${@:2}" >/dev/null 2>&1 &
  application=$!
  until [[ $(crewhand gui dump --pid "$application" 2>&1) == *"$1"* ]]; do kill -0 "$application"; done
}
