-- What `reclaim` must know of a checkpoint's files. The next scan reads every checkpoint again and fills these in.
ALTER TABLE _checkpoint ADD COLUMN extra_files TEXT;  -- One a line: see src/checkpoint/extra_files.h. NULL until then.
ALTER TABLE _checkpoint ADD COLUMN is_read_only INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _checkpoint ADD COLUMN has_whole_item INTEGER NOT NULL DEFAULT 0;

-- The files that have other names, so that `du` counts their blocks once. See FileTotals in src/model/checkpoint.h.
ALTER TABLE _checkpoint ADD COLUMN linked_files TEXT;
ALTER TABLE _folder ADD COLUMN linked_files TEXT;
