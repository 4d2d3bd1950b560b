# shellcheck shell=bash
# Starts Jupyter, and notes its address once it is seen to refuse a request without its token.
set +x
folder=$SLURMTOP_SERVER
jupyter=$(command -v jupyter-lab || command -v jupyter-notebook) || {
  echo "jupyter-lab: command not found; --module or --setup can provide it" >&2
  exit 127
}
forget() { rm -f "$folder"/address "$folder"/*.json "$folder"/*.html; }
forget
trap forget EXIT
# A node's name need not resolve, but its address does.
address=$(scontrol show node "$SLURMD_NODENAME" 2>/dev/null | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p' | head -n 1)
[[ -n $address ]] || address=$HOSTNAME
# Jupyter logs a token that it has made itself. These files come before the user's own.
token=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
for app in server lab notebook; do
  printf '{"IdentityProvider": {"token": "%s"}, "ServerApp": {"token": "%s"}, "NotebookApp": {"token": "%s"}}' \
    "$token" "$token" "$token" >"$folder/jupyter_$app"_config.json
done
JUPYTER_CONFIG_PATH=$folder:$JUPYTER_CONFIG_PATH JUPYTER_RUNTIME_DIR=$folder "$jupyter" --no-browser \
  --ip="$address" --port=$((20000 + RANDOM % 12000)) --port-retries=200 \
  --ServerApp.base_url=/ --ServerApp.certfile= --ServerApp.keyfile= &
server=$!
status=
while [[ -z $status ]] && kill -0 $server 2>/dev/null; do
  sleep 0.3
  port=$(sed -n 's/.*"port": \([0-9]*\).*/\1/p' "$folder"/*server-*.json 2>/dev/null)
  [[ -n $port ]] || continue
  status=$( (
    exec 3<>"/dev/tcp/$address/$port" &&
      printf 'GET /api/kernels HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3 &&
      read -r -t 30 _ code _ <&3 && echo "$code"
  ) 2>/dev/null)
done
if [[ $status == 403 ]]; then
  echo "$SLURM_JOB_ID $address $port $token" >"$folder/address"
elif [[ -n $status ]]; then
  kill -KILL $server
  echo "Error: Jupyter was stopped, since your configuration of it lets anyone in without a token" >&2
  exit 1
fi
wait $server
