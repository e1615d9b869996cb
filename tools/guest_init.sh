#!/bin/busybox sh
# The first process of the guest that guest.py starts. That also writes /job, which calls `share`
# for each of the host's folders, and then `run`.
set -eu
/bin/busybox --install -s /bin

port() {
    until found=$(grep -sxl "$1" /sys/class/virtio-ports/*/name); do sleep 0.01; done
    echo "/dev/$(basename "$(dirname "$found")")"
}

# share TAG FOLDER
share() {
    mkdir -p "/new$2"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,cache=loose" "$1" "/new$2"
}

# run SYSROOT COMMAND...
run() {
    # With links, a core names each file by a path that is right on the host too.
    for folder in usr bin sbin lib etc; do ln -s "$1/$folder" /new/$folder; done
    shift
    /bin/busybox --install -s /new/busybox
    ln -s "$(port host)" /dev/host
    status=$(port status)
    output=$(port output)
    for folder in proc sys dev; do mount --move /$folder /new/$folder; done
    cd /new
    exec switch_root . /bin/busybox sh -c \
        'status=$1 output=$2; shift 2; "$@" </dev/null >$output 2>&1; echo $? >$status
        sync; poweroff -f' init "$status" "$output" "$@"
}

mkdir -p /proc /sys /dev /new
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs -o size=75%,mode=755 root /new
mkdir /new/proc /new/sys /new/dev /new/busybox /new/root
mkdir -m 1777 /new/tmp
for module in /modules/*; do insmod "$module"; done
ip link set lo up
. /job
