// The user's pins, and the constraints file that holds them.

/** Pins a source to a tile or a pad. A pad holds one input, so it takes over any other's pin. */
function pin(source, target) {
  if (!isPad(source)) return state.neuronPins.set(nameOf(source), target);
  for (const [name, pad] of state.padPins) {
    if (String(pad) === String(target)) state.padPins.delete(name);
  }
  state.padPins.set(nameOf(source), target);
}

/** The neurons' pins to save: with `hold`, one for every named neuron. */
function neuronPinsToSave(hold) {
  const held = hold ? [...names].filter(([source]) => !isPad(source)) : [];
  return new Map([...held.map(([source, name]) => [name, tileOf(source)]), ...state.neuronPins]);
}

/** The first tile with more pins than neurons, and their count. */
function overfullTile(hold) {
  const counts = new Map();
  for (const tile of neuronPinsToSave(hold).values()) {
    counts.set(tile.join(", "), (counts.get(tile.join(", ")) ?? 0) + 1);
  }
  return [...counts].find(([, count]) => count > perTile);
}

function constraintsText(hold) {
  // JSON's strings and numbers are TOML's too, but for one control character.
  const quote = (value) => JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  const table = (head, pins) => [
    head,
    ...[...pins].map(([name, place]) => `${quote(name)} = [${place.map(quote).join(", ")}]`),
    "",
  ];
  return [
    data.pins.head,
    ...table("[neurons]  # row, column", neuronPinsToSave(hold)),
    ...table("[pads]  # side, chip, track", state.padPins),
  ].join("\n");
}

function saveConstraints(hold) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([constraintsText(hold)], { type: "application/toml" }));
  link.download = "constraints.toml";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
