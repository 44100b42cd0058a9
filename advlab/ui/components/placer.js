// x and the sticker's side are shares of the picture's width, and y of its height.
function render({ root, data, send, caughtUp }) {
  const find = (selector) => root.querySelector(selector);
  const [board, sticker, handle] = [".placer", ".sticker", ".handle"].map(find);
  const held = (root.held ??= {});
  if (caughtUp() && !held.grip) Object.assign(held, data.place);

  function put({ x = held.x, y = held.y, side = held.side }) {
    side = data.sides ? clamp(side, ...data.sides) : held.side;
    Object.assign(held, { side, x: clamp(x, side / 2, 1 - side / 2), y: clamp(y, (side * data.aspect) / 2, 1 - (side * data.aspect) / 2) });
    sticker.style.cssText = `left:${held.x * 100}%;top:${held.y * 100}%;width:${side * 100}%`;
  }
  function report() {
    held.reported = Date.now();
    send({ x: held.x, y: held.y, side: held.side });
  }
  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = board.getBoundingClientRect();
    return { x: (clientX - left) / width, y: (clientY - top) / height };
  }

  sticker.onpointerdown = (event) => {
    const { x, y } = pointOf(event);
    sticker.setPointerCapture(event.pointerId);
    held.grip = { x: x - held.x, y: y - held.y, sizing: event.target === handle };
    held.reported = Date.now();
  };
  sticker.onpointermove = (event) => {
    if (!held.grip) return;
    const { x, y } = pointOf(event);
    held.grip.moved = true;
    put(held.grip.sizing ? { side: 2 * Math.max(x - held.x, (y - held.y) / data.aspect) } : { x: x - held.grip.x, y: y - held.grip.y });
    if (data.follow && Date.now() - held.reported > 400) report();
  };
  sticker.onpointerup = sticker.onpointercancel = () => {
    if (held.grip?.moved) report();
    held.grip = null;
  };
  find(".picture").onclick = (event) => (put(pointOf(event)), report());
  sticker.onkeydown = (event) => {
    const { x, y, side } = held;
    const change = {
      ArrowLeft: { x: x - 0.05 }, ArrowRight: { x: x + 0.05 }, ArrowUp: { y: y - 0.05 }, ArrowDown: { y: y + 0.05 },
      "+": { side: side + 0.03 }, "-": { side: side - 0.03 },
    }[event.key];
    if (change) event.preventDefault(), put(change), report();
  };

  Object.assign(board.style, { aspectRatio: data.aspect, maxWidth: `${26 * data.aspect}rem` });
  board.classList.toggle("coarse", data.coarse);
  find(".picture").src = data.picture;
  sticker.querySelector("img").src = data.sticker;
  sticker.setAttribute("aria-label", `The sticker. Arrow keys move it${data.sides ? ", and plus and minus size it" : ""}.`);
  handle.hidden = !data.sides || data.locked;
  board.inert = data.locked;
  find(".map").replaceChildren(...data.marks.map(([x, y, hit]) => {
    const mark = Object.assign(document.createElement("span"), { className: hit ? "hit" : "", textContent: hit ? "◆" : "×" });
    mark.style.cssText = `left:${x * 100}%;top:${y * 100}%`;
    return mark;
  }));
  put({});
}
