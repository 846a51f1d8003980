// A canvas keeps the size and colours that it was drawn with, so the page is drawn anew for paper.

/** `draw` is called as printing starts and ends. It must not wait for anything. */
export function onPrint(draw) {
  const set = (printing) => {
    document.documentElement.classList.toggle("printing", printing);
    draw();
  };
  const paper = matchMedia("print");
  addEventListener("beforeprint", () => set(true));
  addEventListener("afterprint", () => set(paper.matches));
  paper.addEventListener("change", () => set(paper.matches));
  document.documentElement.classList.toggle("printing", paper.matches);
}
