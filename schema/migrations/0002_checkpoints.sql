-- What a checkpoint's layout proves. The next scan reads every checkpoint again and fills these in.
ALTER TABLE _checkpoint ADD COLUMN step_is_certain INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _checkpoint ADD COLUMN framework TEXT;
