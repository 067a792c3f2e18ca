#!/usr/bin/env bash
# Keeps starting short processes, among them a program that is a new file each time.
# SIGTERM makes it write how many there were to the file "count".
trap 'echo $count >count; exit' TERM
for ((count = 0; ; count += 5)); do
	cp /usr/bin/md5sum "sum$count"
	"./sum$count" /usr/bin/md5sum >/dev/null
	rm "sum$count"
	ls / >/dev/null
	sleep 0.1
done
