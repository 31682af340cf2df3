"use strict";

const BADGES = { observed: "Observed", predicted: "Predicted", real: "Real", ended: "Source ended" };
const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;

for (const player of document.querySelectorAll(".player")) {
  const scene = player.closest(".scene") ?? player;
  const video = player.querySelector("video");
  const scrubber = player.querySelector("input");
  const toggle = player.querySelector(".toggle");
  const fps = Number(player.dataset.fps);
  const observed = Number(player.dataset.observed);
  let held = calm; // paused by the reader, so scrolling must not start it

  const show = (frame) => {
    const seconds = (frame + 1 - observed) / fps;
    scrubber.value = frame;
    player.querySelector("output").value =
      `${seconds < 0 ? "−" : "+"}${Math.abs(seconds).toFixed(1)} s\nframe ${frame}`;
    for (const pane of player.querySelectorAll(".pane")) {
      const later = frame < Number(pane.dataset.frames) ? pane.dataset.kind : "ended";
      pane.dataset.state = frame < observed ? "observed" : later;
      pane.querySelector(".badge").textContent = BADGES[pane.dataset.state];
    }
    for (const plot of scene === player ? [] : scene.querySelectorAll(".plot")) {
      const share = seconds / Number(plot.dataset.end);
      plot.classList.toggle("following", share > 0 && share <= 1);
      plot.style.setProperty("--at", share);
    }
    for (const moment of scene.querySelectorAll("[data-until]")) {
      const { seek, until } = moment.dataset;
      moment.classList.toggle("now", frame >= Number(seek) && frame < Number(until));
    }
  };

  const follow = () => show(Math.min(Math.floor(video.currentTime * fps), Number(scrubber.max)));
  const tick = () => {
    follow();
    if (!video.paused) requestAnimationFrame(tick);
  };
  // play() rejects when a pause interrupts it, or when the browser wants a click first.
  const play = () => video.play().catch(() => {});
  const seek = (frame) => {
    held = true;
    video.pause();
    video.currentTime = (frame + 0.5) / fps; // the middle of the frame is safe from rounding
    show(frame);
  };
  const flip = () => {
    held = !video.paused;
    if (held) video.pause();
    else play();
  };

  for (const event of ["play", "pause"]) {
    video.addEventListener(event, () => {
      toggle.setAttribute("aria-label", video.paused ? "Play" : "Pause");
      tick();
    });
  }
  video.addEventListener("seeked", follow);
  toggle.addEventListener("click", flip);
  player.querySelector(".screen").addEventListener("click", flip);
  scrubber.addEventListener("input", () => seek(scrubber.valueAsNumber));
  for (const button of scene.querySelectorAll("[data-seek]")) {
    button.addEventListener("click", () => {
      seek(Number(button.dataset.seek));
      player.scrollIntoView({ block: "nearest", behavior: calm ? "auto" : "smooth" });
    });
  }
  new IntersectionObserver((entries) => {
    if (!entries.at(-1).isIntersecting) video.pause();
    else if (!held) play();
  }).observe(scene);
  follow();
}
