// A printed page is whole: everything is unfolded, and the charts learn the paper's width in time.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const setPrinting = (isOn) => {
    document.body.classList.toggle("printing", isOn);
    folded.forEach((details) => (details.open = isOn));
  };
  setPrinting(true);
  addEventListener("afterprint", () => setPrinting(false), { once: true });
});
