// Divides a box `{ x, y, width, height }` among sizes, which are positive and descend, keeping the pieces nearly square.
// The method is Bruls, Huizing and van Wijk's: fill the shorter side with a strip for as long as that helps.
export function squarify(sizes, box) {
  const pieces = [];
  let { x, y, width, height } = box;
  const scale = (width * height) / sizes.reduce((sum, size) => sum + size, 0);
  const areas = sizes.map((size) => size * scale);
  for (let start = 0; start < areas.length; ) {
    const isColumn = width >= height;
    const side = isColumn ? height : width;
    const worstRatio = (sum, last) => Math.max((side / sum) ** 2 * areas[start], (sum / side) ** 2 / areas[last]);
    let end = start + 1;
    let sum = areas[start];
    while (end < areas.length && worstRatio(sum + areas[end], end) <= worstRatio(sum, end - 1)) sum += areas[end++];

    const depth = sum / side;
    for (let along = 0; start < end; start++) {
      const length = areas[start] / depth;
      pieces.push(
        isColumn
          ? { x, y: y + along, width: depth, height: length }
          : { x: x + along, y, width: length, height: depth },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return pieces;
}
