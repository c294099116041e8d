# Started by watchdog.py. Standard input is a pipe from the rank, and standard output is the file of its crash message.
# A shell needs a megabyte where Python would need ten, on nodes with a hundred ranks.
process_id=$1 rank=$2 token_path=$3 job_id=$4
trap '' INT TERM USR1
exec 3<&0 4<&1

# A rank that stays stopped, in a job that Slurm has not suspended, would hold all the nodes until the time limit.
kill_stopped_rank() {
    stopped_count=0
    while sleep 5 2>&- && read -r status <"/proc/$process_id/stat"; do
        case ${status##*) } in
            T*) stopped_count=$((stopped_count + 1)) ;;
            *) stopped_count=0 ;;
        esac
        if [ "$stopped_count" -ge 6 ] && [ "$(squeue -h -j "$job_id" -o %T 2>&-)" = RUNNING ]; then
            echo "gms-hpc: rank $rank has been stopped for 30 s, so it is killed." >&2
            kill -9 "$process_id"
            return
        fi
    done
}

# In the background, so that it is no child of the rank. A line on the pipe means that the rank ended normally.
(
    if [ -n "$job_id" ]; then kill_stopped_rank 3<&- & fi
    if ! read -r _ <&3 && rm "$token_path" 2>&-; then
        read -r crash_message <&4
        printf '%s\n' "$crash_message" >&2
    fi
    if [ -n "$job_id" ]; then kill -9 $! 2>&-; fi
) &
