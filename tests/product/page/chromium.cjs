// The system's Chromium, for the tests and for the screenshot.

const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

exports.launch = () =>
  chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
