// Joins the parts of the page.

const byId = (id) => document.getElementById(id);
const suspects = new SuspectList(byId("suspects"), JSON.parse(byId("suspect-rows").textContent));

function listRows({ given, suggested }) {
  suspects.filter({ given, suggested });
  // Unlike scrollIntoView, this leaves a notebook around the page where it is.
  window.scrollBy({ top: byId("suspects").getBoundingClientRect().top - 16, behavior: "smooth" });
}

connectMatrix(byId("matrix"), byId("matrix-reading"), listRows);
for (const button of document.querySelectorAll("button[data-given]")) {
  button.onclick = () => listRows(button.dataset);
}
