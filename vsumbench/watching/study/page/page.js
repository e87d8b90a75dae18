"use strict";
// trials.js defines STUDY: its name, its question, and sets of trials whose sides are swapped together.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const players = all("video");
const storageKey = `study-${STUDY.study}`;
const STRAY_PRESS_MS = 300; // a double click must not answer the next pair too
let state = remembered() ?? newRater();
let playingBoth = false;
let answeredAt = -Infinity;

function shuffled(items) {
  const order = [...items];
  for (let last = order.length - 1; last > 0; last--) {
    const other = Math.floor(Math.random() * (last + 1));
    [order[last], order[other]] = [order[other], order[last]];
  }
  return order;
}

function newRater() {
  const byVideo = new Map();
  for (const set of shuffled(STUDY.sets)) {
    const swapped = Math.random() < 0.5;
    for (const { video, clips } of set) {
      const trial = { clips: swapped ? [...clips].reverse() : clips, watched: [0, 0] };
      byVideo.set(video, [...(byVideo.get(video) ?? []), trial]);
    }
  }
  // Each round shows every video once, so that a video's pairs are spread over the session.
  const videos = [...byVideo.values()];
  const trials = videos[0].flatMap((_, round) => shuffled(videos.map((own) => own[round])));
  const rater = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
  return { rater, trials, place: -1, saved: false, synthetic: false };
}

function remembered() {
  try {
    return JSON.parse(localStorage.getItem(storageKey));
  } catch {
    return null;
  }
}

function remember() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    one("#no-storage").hidden = false;
  }
}

function goTo(place) {
  state.place = place;
  remember();
  show();
}

function show() {
  const trial = state.trials[state.place];
  const section = one(state.place < 0 ? "#welcome" : trial ? "#trial" : "#end");
  for (const each of all("section")) each.hidden = each !== section;
  playingBoth = false;
  for (const player of players) player.pause();
  one("#again").hidden = !state.saved;
  if (trial) showTrial(trial);
  section.querySelector(trial || state.place > 0 ? "h1" : "button").focus();
}

function showTrial(trial) {
  one("#place").textContent = `Pair ${state.place + 1} of ${state.trials.length}`;
  Object.assign(one("progress"), { max: state.trials.length, value: state.place });
  one("#broken").hidden = true;
  // With a start time, Safari on a phone shows the first frame before the video is played.
  players.forEach((player, side) => (player.src = `clips/${trial.clips[side]}.mp4#t=0.001`));
  for (const button of all("[data-side]")) button.setAttribute("aria-pressed", trial.chosen === choiceOf(button, trial));
  one("#trial .save").disabled = !state.trials.some(isAnswered);
}

const isAnswered = (trial) => trial.chosen !== undefined;
const choiceOf = (button, trial) => trial.clips[button.dataset.side] ?? null;

function choose(button) {
  if (performance.now() - answeredAt < STRAY_PRESS_MS && !navigator.webdriver) return;
  answeredAt = performance.now();
  const trial = state.trials[state.place];
  trial.chosen = choiceOf(button, trial);
  state.synthetic ||= navigator.webdriver === true;
  state.saved = false;
  one("#saved").textContent = "";
  goTo(state.place + 1);
}

function playBoth() {
  const playing = players.find((player) => !player.paused);
  playingBoth = !playing;
  if (playing) return playing.pause();
  play(players.find((player) => !player.ended) ?? players[0]);
}

// A promise to play is broken whenever the rater moves on first, and a clip that cannot be played has its own message.
const play = (player) => player.play().catch(() => {});

function noteWatched(player, side) {
  const trial = state.trials[state.place];
  if (!trial || !player.duration) return;
  let seconds = 0;
  for (let i = 0; i < player.played.length; i++) seconds += player.played.end(i) - player.played.start(i);
  trial.watched[side] = Math.max(trial.watched[side], Math.ceil((100 * seconds) / player.duration) / 100);
}

function save() {
  const { rater, synthetic } = state;
  const answers = state.trials.filter(isAnswered);
  const votes = { format: "vsumbench-votes", version: 1, study: STUDY.study, rater, saved: new Date(), synthetic, answers };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(votes, null, 1)], { type: "application/json" }));
  link.download = `votes-${rater}.json`;
  link.click();
  if (answers.length < state.trials.length) return;
  state.saved = true;
  one("#saved").textContent = `Look for ${link.download} among your downloads.`;
  goTo(state.place);
}

function startAgain() {
  if (!confirm("This page then forgets your votes. Have you kept the saved file?")) return;
  state = newRater();
  one("#saved").textContent = "";
  goTo(-1);
}

players.forEach((player, side) => {
  player.addEventListener("play", () => players[1 - side].pause());
  player.addEventListener("timeupdate", () => noteWatched(player, side));
  player.addEventListener("pause", remember);
  player.addEventListener("ended", () => playingBoth && side === 0 && play(players[1]));
  player.addEventListener("error", () => (one("#broken").hidden = false));
});
for (const button of all("[data-side]")) button.addEventListener("click", () => choose(button));
for (const button of all(".back")) button.addEventListener("click", () => goTo(state.place - 1));
for (const button of all(".save")) button.addEventListener("click", save);
one("#start").addEventListener("click", () => goTo(0));
one("#play").addEventListener("click", playBoth);
one("#again").addEventListener("click", startAgain);
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  all("section:not([hidden]) [data-key]").find((button) => button.dataset.key === event.key.toLowerCase())?.click();
});
// A second tab follows the first, so that neither overwrites the other's votes.
addEventListener("storage", (event) => {
  if (event.key !== storageKey || !event.newValue) return;
  const moved = JSON.parse(event.newValue).place !== state.place;
  state = JSON.parse(event.newValue);
  if (moved) show();
});

for (const each of all(".question")) each.textContent = STUDY.question;
one("#count").textContent = state.trials.length;
goTo(state.place);
