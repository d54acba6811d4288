// `Fit.obstacle` of generator/hardware/fit.py. tests/hardware/test_one_answer.py holds the two to the same answers.
"use strict";

// A driver of "580" stands for its whole branch.
function older(driver, floor) {
  const wanted = floor.split(".").map(Number);
  const step = driver.split(".").map((part, at) => Number(part) - (wanted[at] ?? 0)).find((by) => by !== 0);
  return step < 0;
}

function judge(image, machine) {
  const needs = image.needs;
  const support = machine.capability && needs.gpus[machine.capability];
  const verdict = { image, ptx: support?.code === "ptx", driver: support?.driver ?? needs.driver, obstacle: null };
  const lacking = machine.features ? needs.cpu_features.filter((name) => !machine.features.includes(name)) : [];
  if (machine.capability && !support) {
    verdict.obstacle = { code: "gpu-arch-unsupported", text: `It has no code for compute capability ${machine.capability}.` };
  } else if (lacking.length) {
    verdict.obstacle = { code: "illegal-instruction", text: `It needs ${lacking.join(", ").toUpperCase()}, which this processor lacks.` };
  } else if (machine.driver && verdict.driver && older(machine.driver, verdict.driver)) {
    verdict.obstacle = { code: "driver-too-old", text: `It needs driver ${verdict.driver} or later.` };
  }
  return verdict;
}

// The images come in order of preference, and the sort keeps that order among equals.
function rank(images, machine, framework) {
  return images
    .filter((image) => image.arch === machine.arch && (image.cuda !== "none") === machine.hasGpu)
    .filter((image) => !framework || image.framework === framework)
    .map((image) => judge(image, machine))
    .sort((a, b) => a.ptx - b.ptx);
}
