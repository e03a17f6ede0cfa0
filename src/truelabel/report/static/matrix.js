// The heat map: say in words what a cell means, and list its rows.

function connectMatrix(table, reading, listRows) {
  const hint = reading.textContent;

  function pairAt(event) {
    const cell = event.target.closest("tbody td");
    if (!cell) return null;
    const given = table.tHead.rows[0].cells[cell.cellIndex].title;
    return { given, suggested: cell.parentElement.cells[0].title, share: cell.dataset.share };
  }

  table.addEventListener("pointerover", (event) => {
    const pair = pairAt(event);
    if (!pair) return;
    const share = pair.share ? `${pair.share}%` : "Under 0.1%";
    reading.textContent = event.target.title = `${share} of true “${pair.suggested}” is given “${pair.given}”.`;
  });
  table.addEventListener("pointerleave", () => (reading.textContent = hint));
  table.addEventListener("click", (event) => {
    const pair = pairAt(event);
    if (pair && pair.given !== pair.suggested) listRows(pair);
  });
}
