// Visits to runs of a few agents, and to the list of runs.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { clipped, loaded, openTab, press, relay, scrolledToEnd, see, until } = require("./user.cjs");

/** @import { Page } from "playwright-core" */

/** Gives a command to the test's terminal. @param {...string} words */
const tmux = (...words) => execFileSync("tmux", ["-S", "../tmux", ...words], { encoding: "utf8" });

/** Where in its picture the mark is. @param {Page} page */
const markOf = (page) =>
  page.locator(".stage .mark").evaluate((/** @type {HTMLElement} */ mark) => {
    return { y: mark.offsetTop, width: mark.offsetWidth, height: mark.offsetHeight };
  });

/** The run of `task`, once it has ended. @param {Page} page */
async function readTheOutcome(page) {
  await until(page, "success, verified");
  await page.getByText("Greeted and entered.").first().waitFor();
  assert.deepEqual(await page.locator(".node:is(.success, .done) b").allTextContents(), [
    "planner",
    "greet",
    "enter",
    "last",
  ]);
  const [greet, enter, last] = await Promise.all([1, 2, 3].map((n) => page.locator(".node").nth(n).boundingBox()));
  assert.ok(greet && enter && greet.x + greet.width < enter.x, "a subtask stands after the one that it waits for");
  assert.ok(last && enter.x + enter.width < last.x, "a second dispatch stands after the first");
  assert.equal(await page.locator(".lane").count(), 4);
  await page.locator(".row", { hasText: "gui_act" }).click();
  await page.locator(".row .result", { hasText: "Saved 1" }).waitFor();
  await loaded(page, ".stage .shot img");

  await press(page, "Enlarge");
  await see(page, ".viewer .caption", 'click "Save"');
  await page.keyboard.press("ArrowLeft");
  await see(page, ".viewer .caption", 'input "Name" "Ada"');
  await loaded(page, ".viewer img");
  assert.ok(
    await page.locator(".viewer img").evaluate((/** @type {HTMLImageElement} */ it) => it.width >= it.naturalWidth),
  );
  await page.keyboard.press("Escape");
  await see(page, ".card:not(dialog) .caption", 'input "Name" "Ada"');

  await page.getByRole("tab", { name: "Activity" }).press("ArrowRight");
  await page.locator(".diff .added", { hasText: "+welcome" }).waitFor();
  await page.locator(".diff .removed", { hasText: "-hello" }).waitFor();
  await page.keyboard.press("ArrowRight");
  await page.getByRole("tabpanel").getByText("exit 0").waitFor();
}

/** @param {Page} page */
async function findNoMarkup(page) {
  // The summary's Markdown comes late and moves the rows, so it is awaited before any click.
  await see(page, ".summary li strong", "bold");
  await page.locator(".row", { hasText: "write" }).first().click();
  await page.locator(".row .added", { hasText: "<img src=x" }).waitFor();
  await page.getByRole("tab", { name: "Changes" }).click();
  await page.locator(".file b", { hasText: "<b>é.html" }).waitFor();
  await page.locator(".file .added", { hasText: "<script>\\u{202e}wide" }).waitFor();
  for (const selector of ["h1", ".summary"]) assert.match(await page.locator(selector).innerText(), /^<img src=x/);
  await see(page, ".summary li", "src/__init__.py, src/*.py and tests/*.py, 2*3*4");
  await see(page, ".summary td code", "cell");
  const links = await page.locator(".summary a").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
  assert.deepEqual(links, ["https://example.invalid/docs", "https://example.invalid/seen.png"]);
  assert.equal(await page.locator("main img[src], main script").count(), 0);
}

/** @type {Record<string, import("./user.cjs").Visit>} */
module.exports = {
  async task(page, link) {
    await page.goto(link.href);
    await page.getByLabel("Task", { exact: true }).fill("Greet, and enter a name");
    await page.getByLabel("must pass").fill("grep -q welcome greeting.txt");
    await press(page, "Start");
    await page.locator(".question", { hasText: "echo welcome" }).waitFor();
    await page.locator(".node.asking", { hasText: "greet" }).waitFor();
    await page.locator(".node.waiting", { hasText: "enter" }).waitFor();
    await see(page, ".question small", /all later ones.*delete its line in .*allowed\.jsonl/);
    await press(page, "Allow once");

    await page.locator(".caption", { hasText: 'click "Save"' }).waitFor();
    await loaded(page, ".stage .shot img");
    const save = await markOf(page);
    await page.locator(".strip button").first().click();
    await page.locator(".caption", { hasText: 'input "Name" "Ada"' }).waitFor();
    await loaded(page, ".stage .shot img");
    const field = await markOf(page);
    assert.ok(field.width > 20 && field.y + field.height <= save.y, "the field is above the button");
    await press(page, "Live");
    await loaded(page, ".stage > img");

    await page.locator(".question", { hasText: "touch refused" }).getByRole("textbox").fill("not needed");
    await press(page, "Refuse");
    await readTheOutcome(page);
  },

  async lapsed(page, link) {
    await page.goto(link.href);
    await page.getByLabel("Task", { exact: true }).fill("Touch it");
    await press(page, "Start");
    await page.locator(".question").getByRole("textbox").fill("use the other folder");
    const run = new URL(page.url()).hash.slice(1);
    await page.request.post(`${link.origin}/api/runs/${run}/stop${link.search}`);
    await see(page, ".lapsed", /touch made.*use the other folder/);
    await press(page, "Dismiss");
    assert.equal(await page.locator(".question").count(), 0);
  },

  async saved(page, link) {
    await page.goto(link.href);
    await readTheOutcome(page);
    assert.equal(await page.locator("form").count(), 0);
  },

  async phone(page, link) {
    await page.setViewportSize({ width: 360, height: 700 });
    await page.goto(link.href);
    await until(page, "blocked");
    await page.getByLabel("Your answer").fill("Use the blue one");
    await page.keyboard.press("Control+Enter");
    await page.locator(".stream", { hasText: "streaming" }).waitFor();
    await press(page, "Stop");
    await until(page, "interrupted");
    await press(page, "Resume");
    await until(page, "success, not verified");
    await page.getByText("Not verified: There is no --check, and no tester passed the work.").waitFor();
    await findNoMarkup(page);
    await press(page, "Runs");
    await page.getByRole("link", { name: "<img src=x" }).waitFor();
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 360);
    if (page.context().browser()?.browserType().name() !== "chromium") return;
    const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await ground();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await ground(), light);
  },

  async inert(page, link) {
    await page.goto(link.href);
    await findNoMarkup(page);
  },

  async long(page, link) {
    const connection = await relay(link, 300_000);
    await page.goto(link.href);
    await page.locator(".row", { hasText: "bulk 4999" }).waitFor();
    await until(page, "success");
    assert.ok(connection.cuts >= 3, `${connection.cuts} connections were cut`);
    assert.ok((await page.locator("*").count()) < 2000, "the document stays small");
    // The first word is of each call's start, and the second of its end.
    for (const word of ["shell bulk", " result "]) {
      await page.getByLabel("Search the activity").fill(word);
      await see(page, ".range", / of 5000$/);
    }
    await press(page, "Earlier");
    await page.getByText("bulk 4700", { exact: true }).click();
    await page.getByText("result 4700.").waitFor();
    await press(page, "Latest");
    await see(page, ".range", "4851–5000");
    await scrolledToEnd(page, ".activity .rows");
  },

  async resume(page, link) {
    await page.goto(link.href);
    await until(page, "limit");
    await see(page, ".facts", "permissions: auto");
    await page.getByLabel("--max-tokens").fill("");
    await press(page, "Resume");
    await until(page, "failure");
    await openTab(page, "Checks");
    await see(page, ".file", "test -f maed");
    await page.getByLabel("must pass").fill("test -f made");
    await press(page, "Resume");
    await until(page, "success");
    assert.deepEqual(await page.locator(".file summary b").allTextContents(), ["test -f made"]);
  },

  async list(page, link) {
    await page.goto(link.href);
    const links = page.locator("nav a");
    await links.nth(51).waitFor();
    assert.deepEqual(await clipped(page, "nav a small, nav time"), []);
    /** @param {number} number */
    const listed = (number) => page.waitForFunction((it) => document.querySelectorAll("nav a").length === it, number);
    await page.getByLabel("Search runs").fill("TASK 4");
    await listed(11);
    await page.getByText("Filters").click();
    await page.getByLabel("Status").selectOption("interrupted");
    await listed(6);
    await page.getByLabel("Folder").selectOption("/projects/a-folder-with-a-rather-long-name-0");
    await listed(2);
    await page.getByLabel("From").fill("2020-02-14");
    await listed(1);
    await links.click();
    await see(page, "h1", "Task 48");
  },

  async elsewhere(page, link) {
    await page.goto(`${link}#new`);
    await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
    // The agent asks only once this file exists.
    require("node:fs").writeFileSync("../ask", "");
    await page.waitForFunction(() => document.title.startsWith("(1) A run needs you"));
    await page.evaluate(() => Reflect.deleteProperty(document, "hidden"));
    await page.locator("nav a").first().filter({ hasText: "needs you" }).click();
    await until(page, "needs you");
    await see(page, ".question", /coder waits for an answer where this run was started.*touch made/);
    // The page may have the question before the terminal does, which drops what was typed until then.
    while (!tmux("capture-pane", "-p", "-J").includes("[y]es")) await page.waitForTimeout(20);
    tmux("send-keys", "y", "Enter");
    await openTab(page, "Checks");
    await see(page, ".file", "running now");
    assert.equal(await page.locator(".question").count(), 0);
    require("node:fs").writeFileSync("../pass", "");
    await until(page, "success");
  },
};
