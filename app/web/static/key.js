// The API key: asked for when the service wants one, and kept until the tab closes.

import { field, form, html } from "./dom.js";

const ITEM = "brainslice-key";
const forget = document.getElementById("forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(ITEM);

/** Resolves once there is a key to try after `refused`. Requests that fail together ask once. */
export async function askForKey(refused) {
  if (currentKey() !== refused) return;
  asking ??= prompt(refused).finally(() => (asking = null));
  sessionStorage.setItem(ITEM, await asking);
  forget.hidden = false;
}

function prompt(refused) {
  return new Promise((resolve) => {
    const input = html("input", {
      type: "password",
      required: true,
      autocomplete: "off",
      pattern: String.raw`\s*[!-~]+\s*`, // what a header can carry
    });
    function submit() {
      dialog.remove();
      resolve(input.value.trim());
    }
    const dialog = html("dialog", { "aria-label": "Sign in", close: () => dialog.showModal() },
      form({}, submit,
        html("h2", {}, "This service needs a key"),
        refused && html("p", { class: "error", role: "alert" }, "That key is wrong or revoked."),
        field("API key", input),
        html("p", { class: "hint" }, "Its operator makes one with ",
          html("code", {}, "brainslice keys add NAME"), ". It is kept until this tab closes."),
        html("button", { class: "primary" }, "Continue")));
    document.body.append(dialog);
    dialog.showModal();
  });
}

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(ITEM);
  location.reload(); // which also forgets the scan on the screen
});
