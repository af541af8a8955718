DROP VIEW IF EXISTS imports;
CREATE VIEW imports AS
-- One row per class or function that an item's [pickles name](pytorch.md#will-it-load).
SELECT
  i.id AS item_id,  -- The item's id.
  i.path AS item,  -- Its path or URL.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  n.name,  -- Such as `argparse.Namespace`. It is the name in the pickle, so `os.getcwd` is `posix.getcwd`.
  n.is_allowed,  -- 1 if `torch.load(weights_only=True)` of PyTorch 2.10 accepts the name by default, else 0.
  s.obstacle,  -- Why that call refuses the item whatever is allowed: `container`, `opcode`, `blocked_module`, `unread` or `format`. NULL if no reason is known.
  c.id AS checkpoint_id  -- The checkpoint's id.
FROM _item_imports AS u
JOIN _item AS i ON i.id = u.item_id
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _import_set AS s ON s.id = u.set_id
JOIN _import AS n ON n.set_id = u.set_id;
