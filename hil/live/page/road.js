// The car from above. The road's x runs to the right and its y upwards, and the view follows the car.
import { freshPen, spaced } from "./dom.js";

const VIEW_M = 17; // from top to bottom
const GRID_M = 5;
const TRAIL_SAMPLES = 1200;
const SKID_SLIP = 0.3;
const WHEELS = ["fl", "fr", "rl", "rr"];
const COLOURS = { dry: "#59616e", wet: "#465a73", snow: "#e8edf3", deep_snow: "#f8fafc", ice: "#bfe0f2", gravel: "#b5a283" };
const colourOf = (name, mu) => COLOURS[name] ?? `hsl(215 12% ${Math.max(92 - 50 * mu, 30)}%)`;

export function drawRoad(canvas, run, road, history, now) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pen = freshPen(canvas);
  const scale = height / Math.max(VIEW_M, 2.5 * run.vehicle.length_m);
  const reach = Math.max(width, height) / scale;
  pen.fillStyle = colourOf(road, run.roads[road]);
  pen.fillRect(0, 0, width, height);

  pen.save();
  pen.translate(width / 2, height / 2);
  pen.scale(scale, -scale);
  pen.translate(-now.x_m, -now.y_m);
  drawGround(pen, run, now, reach);
  drawTracks(pen, run.vehicle, history);
  drawCar(pen, run.vehicle, now);
  pen.restore();

  const caption = `${spaced(road)}, µ ${run.roads[road].toFixed(2)} · x ${Math.round(now.x_m)} m · y ${(Math.round(now.y_m * 10) / 10).toFixed(1)} m · grid ${GRID_M} m`;
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  box(pen, "#ffffffe0", 8, 8, pen.measureText(caption).width + 14, 21, 5);
  pen.fillStyle = "#111827";
  pen.fillText(caption, 15, 23);
}

function drawGround(pen, run, now, reach) {
  const near = (value, centre) => Math.min(Math.max(value, centre - reach), centre + reach);
  for (const patch of run.patches) {
    const [x, y] = [near(patch.from_x_m, now.x_m), near(patch.from_y_m, now.y_m)];
    box(pen, colourOf(patch.name, patch.road.peak_mu), x, y, near(patch.to_x_m, now.x_m) - x, near(patch.to_y_m, now.y_m) - y, 0);
  }
  pen.beginPath();
  for (let offset = -Math.ceil(reach / GRID_M); offset <= reach / GRID_M; offset++) {
    const [x, y] = [now.x_m, now.y_m].map((centre) => (Math.round(centre / GRID_M) + offset) * GRID_M);
    pen.moveTo(x, now.y_m - reach);
    pen.lineTo(x, now.y_m + reach);
    pen.moveTo(now.x_m - reach, y);
    pen.lineTo(now.x_m + reach, y);
  }
  stroke(pen, "#94a3b870", 0.07);
  for (const [x, y] of run.cones) box(pen, "#f97316", x - 0.25, y - 0.25, 0.5, 0.5, 0.25);
}

// The path of the centre of gravity, and a mark wherever a tire slid.
function drawTracks(pen, car, history) {
  const { x_m, y_m, heading_rad } = history;
  const first = Math.max(x_m.length - TRAIL_SAMPLES, 0);
  pen.beginPath();
  for (let at = first; at < x_m.length; at++) pen.lineTo(x_m[at], y_m[at]);
  stroke(pen, "#60a5fa", 0.12);
  pen.beginPath();
  for (const wheel of WHEELS) {
    const [ahead, left] = placeOf(wheel, car);
    const slides = (at) => Math.abs(history[`slip_${wheel}`][at]) > SKID_SLIP;
    for (let at = first; at < x_m.length; at++) {
      if (!slides(at)) continue;
      const [cos, sin] = [Math.cos(heading_rad[at]), Math.sin(heading_rad[at])];
      pen[at > first && slides(at - 1) ? "lineTo" : "moveTo"](x_m[at] + ahead * cos - left * sin, y_m[at] + ahead * sin + left * cos);
    }
  }
  stroke(pen, "#111827a0", 0.24);
}

function drawCar(pen, car, now) {
  const { length_m: length, width_m: width, wheel_radius_m: radius } = car;
  const rear = (car.cg_to_front_m - car.cg_to_rear_m - length) / 2;
  pen.translate(now.x_m, now.y_m);
  pen.rotate(now.heading_rad);
  box(pen, "#ffffff", rear, -width / 2, length, width, [0.3, 0.6, 0.6, 0.3]);
  stroke(pen, "#111827", 0.07);
  box(pen, "#334155", rear + 0.16 * length, -0.33 * width, 0.54 * length, 0.66 * width, 0.3);
  box(pen, "#e2e8f0", rear + 0.24 * length, -0.31 * width, 0.32 * length, 0.62 * width, 0.12);
  if (now.master_pressure_bar > 1) for (const side of [-0.42, 0.14]) box(pen, "#ef4444", rear - 0.1, side * width, 0.26, 0.28 * width, 0.1);
  for (const wheel of WHEELS) {
    const slip = Math.abs(now[`slip_${wheel}`]);
    pen.save();
    pen.translate(...placeOf(wheel, car));
    pen.rotate(wheel[0] === "f" ? now.steering_wheel_rad / car.steering_ratio : 0);
    box(pen, slip > SKID_SLIP ? "#dc2626" : slip > 0.06 ? "#f59e0b" : "#111827", -1.25 * radius, -0.18, 2.5 * radius, 0.36, 0.1);
    pen.restore();
  }
}

function placeOf(wheel, car) {
  const [ahead, track] = wheel[0] === "f" ? [car.cg_to_front_m, car.track_front_m] : [-car.cg_to_rear_m, car.track_rear_m];
  return [ahead, wheel[1] === "l" ? track / 2 : -track / 2];
}

function box(pen, colour, ...shape) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(...shape);
  pen.fill();
}

function stroke(pen, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.stroke();
}
