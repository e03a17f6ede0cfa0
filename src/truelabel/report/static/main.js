// Joins the parts of the page.

const byId = (id) => document.getElementById(id);
const listed = JSON.parse(byId("suspect-rows")?.textContent ?? "null"); // none where labels cannot be judged
const review = JSON.parse(byId("review-data").textContent);

new Review(byId("review"), review, { sample: review.sample, queue: { ...listed, lines: review.queue, before: 0 } });

if (listed) {
  const suspects = new SuspectList(byId("suspects"), listed);
  const listRows = ({ given, suggested }) => {
    suspects.filter({ given, suggested });
    // Unlike scrollIntoView, this leaves a notebook around the page where it is.
    window.scrollBy({ top: byId("suspects").getBoundingClientRect().top - 16, behavior: "smooth" });
  };
  connectMatrix(byId("matrix"), byId("matrix-reading"), listRows);
  for (const button of document.querySelectorAll("button[data-given]")) {
    button.onclick = () => listRows(button.dataset);
  }
}
