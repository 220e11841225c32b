// Lets the reader see the whole of a picture that is wider than the screen. It uses tables.js.

function offerToFit(drawing) {
  const toggle = button("Fit to the screen", () =>
    toggle.setAttribute("aria-pressed", drawing.classList.toggle("fitted")),
  );
  toggle.setAttribute("aria-pressed", false);
  drawing.after(toggle);
  new ResizeObserver(() => {
    toggle.hidden = drawing.scrollWidth <= drawing.clientWidth && !drawing.classList.contains("fitted");
  }).observe(drawing);
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll(".drawing").forEach(offerToFit));
