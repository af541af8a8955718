# One scan in 8 shards as a Kubernetes Indexed Job. See docs/cluster.md.
#   kubectl create -f kubernetes-shards.yaml
# Set the image, the two claims and the root. To change the number of shards, change SHARDS, `completions` and
# `parallelism` together.
#
# A Job cannot wait for another, so the pods note when their shard is done, and the one that finds all done merges.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: ckptdb-
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimit: 8
  activeDeadlineSeconds: 43200
  ttlSecondsAfterFinished: 604800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: ckptdb
          image: ckptdb:3.0.0  # Any image that has ckptdb, bash and flock.
          env:
            - name: SHARDS
              value: "8"
            - name: INDEX
              value: /index/ckptdb.sqlite
            - name: MODE  # Of a new index and its shards. 640 opens them to the pods' group, and 600 to nobody else.
              value: "640"
            - name: BATCH
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['job-name']
          command:
            - bash
            - -c
            - |
              set -eu
              shards=$INDEX.shards
              mine=$shards/$JOB_COMPLETION_INDEX
              mkdir -p "$shards"
              # ckptdb keeps the mode of the file that it finds, and would make a new one private.
              create() { [ -e "$1" ] || install -m "$MODE" /dev/null "$1"; }
              is_done() { grep -qsxF "$BATCH" "$1.done"; }
              # Exit 3 means that some storage could not be read: the rest is published, and a retry would not help.
              run() { ckptdb "$@" || [ $? = 3 ]; }

              if ! is_done "$mine"; then
                create "$mine.sqlite"
                run index --shard "$JOB_COMPLETION_INDEX/$SHARDS" --batch "$BATCH" --db "$mine.sqlite" "$@"
              fi

              exec 9>"$shards/lock"
              flock 9
              echo "$BATCH" >"$mine.done"
              files=()
              for ((i = 0; i < SHARDS; i++)); do
                is_done "$shards/$i" || exit 0
                files+=("$shards/$i.sqlite")
              done
              if ! is_done "$shards/merge"; then
                create "$INDEX"
                run merge --batch "$BATCH" --db "$INDEX" "${files[@]}"
                echo "$BATCH" >"$shards/merge.done"
              fi
            - ckptdb-shard
          args: [/checkpoints]  # The roots, and any options of `ckptdb index`.
          resources:
            requests: {cpu: "2", memory: 512Mi}
          volumeMounts:
            - {name: checkpoints, mountPath: /checkpoints, readOnly: true}
            - {name: index, mountPath: /index}
      volumes:
        - name: checkpoints
          persistentVolumeClaim: {claimName: checkpoints, readOnly: true}
        - name: index  # ReadWriteMany, with working locks.
          persistentVolumeClaim: {claimName: ckptdb-index}
