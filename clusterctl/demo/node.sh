# The shell of a simulated node. Every command really runs on the workstation, so it is a
# restricted bash that finds only harmless programs: `rm` or `reboot` must not be the real ones.
hostname() { echo "$NODE"; }
whoami() { echo "$USER"; }
uptime() { echo " up 41 days,  3:07,  0 users,  load average: 0.02, 0.04, 0.01"; }
lscpu() { printf '%s\n' "CPU(s): 128" "Model name: Demo 64-Core" "Socket(s): 2"; }
uname() {
    case ${1-} in
    -r) echo "$KERNEL" ;;
    -n) echo "$NODE" ;;
    -m) echo x86_64 ;;
    -a) echo "Linux $NODE $KERNEL #1 SMP x86_64 GNU/Linux" ;;
    *) echo Linux ;;
    esac
}
sh() {
    (
        [ "${2-}" != -- ] || set -- "$1" "${@:3}"
        script=${2-$(cat)}
        shift $(($# < 3 ? $# : 3))
        case $script in
        *clusterctl-step*) rollout_step "$@" ;;
        *make_stage* | *"clusterctl tree"*) echo "a simulated node has no files" >&2; exit 1 ;;
        *) eval "$script" ;;
        esac
    )
}
# What a reinstall asks, to tell a new installation from the old one.
date() { printf "%(${1:-+%c})T\n" -1 | tr -d +; }
findmnt() { echo "xfs /dev/sda2"; }
stat() { [ "${2-}" = %W ] && echo "$INSTALLED" || command_not_found_handle stat; }
reboot() { simulated "$NODE" reboot; }
# A simulated node has no files, so a rollout's claims and steps are notes in the simulation.
is_claim() { [[ $2 == */clusterctl-rollout-* ]] || command_not_found_handle "$1"; }
ln() { is_claim ln "${3-}" && simulated "$NODE" note "$3" "$2"; }
readlink() { is_claim readlink "${1-}" && simulated "$NODE" recall "$1"; }
rm() { is_claim rm "${2-}" && simulated "$NODE" forget "$2"; }
rollout_step() {
    if simulated "$NODE" note "$1" started; then
        ("${@:3}") >&2
        simulated "$NODE" note "$1/exit" $?
    fi
    code=$(simulated "$NODE" recall "$1/exit")
    echo "clusterctl-step ${code:-running} nothing: a simulated node keeps no log"
}
bash() { sh "$@"; }
sudo() { while [ "$1" != -- ] && [ "${1#-}" != "$1" ]; do shift; done; [ "$1" != -- ] || shift; USER=root "$@"; }
timeout() { [ "$1" != -k ] || shift 2; shift; "$@"; }
exec() { "$@"; exit; }
cat() {
    case ${1-} in
    "" | -) tr a a ;;
    /proc/sys/kernel/random/boot_id) echo "$BOOT_ID" ;;
    /proc/uptime) echo "$UPTIME.00 $UPTIME.00" ;;
    /etc/hostname) echo "$NODE" ;;
    /proc/meminfo) echo "MemTotal:       527962112 kB" ;;
    /sys/class/dmi/id/sys_vendor) echo "Demo Systems" ;;
    /sys/class/dmi/id/product_name) echo "DS-2100" ;;
    /sys/class/dmi/id/product_serial) echo "SN${NODE#exe}" ;;
    /sys/class/dmi/id/bios_version) echo "2.4.1" ;;
    *) echo "cat: $1: No such file or directory" >&2; return 1 ;;
    esac
}
command_not_found_handle() { echo "$1: a simulated node has no such command" >&2; return 127; }
enable -n kill history suspend enable
set -r
eval "$COMMAND"
