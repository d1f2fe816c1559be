# One member of a Galera. It joins the others if any of them serves. If none does, only the operator can know who has
# the newest data. So the member stands by: a server with no data says what the volume holds, and takes an order.
# An order is a file, which the operator makes by SQL.
set -eu
cd /var/lib/mysql
config=/etc/mysql/evenkeel

# Upstream's claim has the same name as ours, and its data is in mysql. A blank server must not pass for that.
if [ ! -d data ] && [ -d mysql ]; then
  echo "this volume holds another operator's databases; dump them with that operator, and load them into a Galera of another name" >&2
  exit 1
fi

# The folder has another name until it is whole.
create() {
  folder=$1 && shift
  [ ! -d "$folder/mysql" ] || return 0
  rm -rf "$folder" "$folder.new"
  mariadb-install-db --no-defaults --datadir="$folder.new" --skip-test-db --skip-name-resolve \
    --auth-root-socket-user=root "$@" >/dev/null
  mv "$folder.new" "$folder"
}

if [ ! -e /usr/lib/galera/libgalera_smm.so ]; then
  if [ -e data/grastate.dat ] || [ "${POD_NAME##*-}" != 0 ]; then
    echo "this image has no Galera; build it again from deploy/mariadb.Containerfile" >&2
    exit 1
  fi
  [ -d data ] || create "$PWD/data"
  exec mariadbd --defaults-file=$config/my.cnf
fi

# A state transfer reads this file again, by its real path. A Secret's files get another with each change.
cp -f $config/member.cnf /tmp/member.cnf
case $POD_IP in *:*) sed -i 's|pc.recovery=false|&;gmcast.listen_addr=ssl://[::]:4567|' /tmp/member.cnf ;; esac
rm -rf /tmp/standby

# blank, partial, or the last write as UUID:NUMBER.
contents() {
  if [ -e data/sst_in_progress ] || [ -e data/.sst ] || { [ -e data/ibdata1 ] && [ ! -d data/mysql ]; }; then
    echo partial
  elif [ -d data/mysql ]; then
    rm -f /tmp/recovery.log
    mariadbd --defaults-file=/tmp/member.cnf --wsrep-recover --wsrep-cluster-address=gcomm:// \
      --log-error=/tmp/recovery.log >&2 || true
    grep -m1 -oP 'Recovered position: \K[-0-9a-f]+:-?[0-9]+' /tmp/recovery.log || { cat /tmp/recovery.log >&2; return 1; }
  else
    echo blank
  fi
}

# DNS lists the members that are ready, and for a while some that have died. A server's own errors are below 2000.
serving() {
  for ip in $(getent ahosts "$PEERS" | cut -d' ' -f1 | sort -u); do
    if [ "$ip" != "$POD_IP" ] && mariadb --no-defaults --connect-timeout=1 --host="$ip" --execute= 2>&1 | grep -q '^ERROR 1'; then
      printf '%s,' "$(bracketed "$ip")"
    fi
  done
}

bracketed() {
  case $1 in *:*) echo "[$1]" ;; *) echo "$1" ;; esac
}

# Joining would overwrite data that has never been replicated.
is_standalone() {
  [ -d data/mysql ] && [ ! -e data/grastate.dat ]
}

can_join() {
  [ ! -e /tmp/left ] && ! is_standalone && peers=$(serving) && [ -n "$peers" ]
}

# The only member needs nobody's word. The file can be a minute old, so Galera must agree. A blank one does ask, since
# former members may have left data.
is_alone() {
  case $holds in blank | partial) return 1 ;; esac
  [ "$(cat $config/only-member)" = "$POD_NAME" ] &&
    { is_standalone || grep -qs '^safe_to_bootstrap: 1' data/grastate.dat; }
}

is_running() {
  kill -0 "$server" 2>/dev/null || { wait "$server"; exit; }
}

# Clients get some time to move to the member that the Service now leads to.
ask_to_stop() {
  clients="SELECT 1 FROM information_schema.processlist WHERE db IS NOT NULL AND user NOT IN ('root', 'system user')
    AND EXISTS (SELECT 1 FROM information_schema.global_status WHERE variable_name = 'wsrep_cluster_size' AND variable_value > 1)"
  for _ in $(seq 20); do
    [ -n "$(mariadb --no-defaults --socket=/tmp/mysql.sock --user=local --connect-timeout=1 --execute="$clients" 2>/dev/null)" ] || break
    sleep 1
  done
  kill "$server" 2>/dev/null || true
}

# A server whose state transfer has failed can hang on its way out. What it committed is on the disk.
stop() {
  ask_to_stop
  timeout 20 tail --pid="$server" --sleep-interval=0.1 -f /dev/null || kill -KILL "$server" 2>/dev/null || true
  wait "$server" || true
  server=
}

stand_by() {
  create /tmp/standby --skip-innodb --default-storage-engine=Aria
  left= && [ ! -e /tmp/left ] || left=" left"
  is_standalone && holds=standalone
  mariadbd --defaults-file=$config/standby.cnf --report-host="$holds$left" &
  server=$!
  until [ -e /tmp/order.found ] || [ -e /tmp/order.join ] || can_join; do
    is_running && sleep 1
  done
  stop
  [ ! -e /tmp/order.join ] || rm -f /tmp/left
}

serve() {
  rm -f /tmp/order.*
  case $holds in *:*) set -- "$@" --wsrep-start-position="$holds" ;; esac
  mariadbd --defaults-file=/tmp/member.cnf --wsrep-node-name="$POD_NAME" --wsrep-node-incoming-address="$POD_NAME" \
    --wsrep-node-address="$(bracketed "$POD_IP")" "$@" &
  server=$!
  until [ -e /tmp/order.leave ] || [ -e /tmp/order.stop ]; do
    is_running && sleep 1
  done
  [ ! -e /tmp/order.leave ] || touch /tmp/left
  stop
}

found() {
  create "$PWD/data"
  [ ! -e data/grastate.dat ] || sed -i 's/^safe_to_bootstrap: 0/safe_to_bootstrap: 1/' data/grastate.dat
  serve --wsrep-new-cluster --wsrep-cluster-address=gcomm://
}

# The next image may be a newer MariaDB, which opens only what was shut down cleanly. So here the kubelet sets the limit.
server=
trap '[ -z "$server" ] || { ask_to_stop; wait "$server"; }; exit' TERM
while :; do
  rm -f /tmp/order.*
  holds=$(contents)
  if can_join; then
    mkdir -p data
    serve --wsrep-cluster-address="gcomm://${peers%,}"
  elif is_alone; then
    found
  else
    stand_by
    [ ! -e /tmp/order.found ] || found
  fi
done
