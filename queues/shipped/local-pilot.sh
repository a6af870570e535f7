#!/bin/bash
# A pilot for a host that has HTCondor: a startd of the given size, until it has stood idle a while.
set -eu
worker=$1 queue=$2 collector=$3 cores=$4 memory=$5
idle_seconds=${6:-300} host_config=${PILOT_HOST_CONFIG:-/etc/condor/condor_config}
[[ $idle_seconds =~ ^[0-9]+$ ]] || { echo "The pilot arguments must be a number of seconds." >&2; exit 2; }

mkdir -p pilot/{log,lock,run,spool,execute}
cat >pilot/condor_config <<CONFIG
include : $host_config
LOCAL_DIR = $PWD/pilot
LOG = \$(LOCAL_DIR)/log
LOCK = \$(LOCAL_DIR)/lock
RUN = \$(LOCAL_DIR)/run
SPOOL = \$(LOCAL_DIR)/spool
EXECUTE = \$(LOCAL_DIR)/execute
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE =
USE_SHARED_PORT = false
# Or it would take a collector on this host for one of its own daemons.
SEC_USE_FAMILY_SESSION = false
COLLECTOR_HOST = $collector

DAEMON_LIST = MASTER STARTD
MASTER_NAME = pilot_$worker
STARTD_NAME = pilot_$worker
NUM_CPUS = $cores
MEMORY = $memory
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = true
PilotQueue = "$queue"
STARTD_ATTRS = \$(STARTD_ATTRS) PilotQueue

STARTD_NOCLAIM_SHUTDOWN = $idle_seconds
MASTER.DAEMON_SHUTDOWN_FAST = STARTD_StartTime =?= 0
MASTER_UPDATE_INTERVAL = \$(UPDATE_INTERVAL)
CONFIG

# What the starter tells a job would tell these daemons that they are part of it.
unset "${!_CONDOR_@}" CONDOR_INHERIT CONDOR_PRIVATE_INHERIT
export CONDOR_CONFIG=$PWD/pilot/condor_config
release=$(sed -n 's/^RELEASE_DIR *= *//p' "$host_config" | tail -n 1)
exec "${release:-/usr}/sbin/condor_master" -f
