const source = document.currentScript.dataset.source;

function replace(part, fresh) {
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  part.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const reply = await fetch(source, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(10000) });
    if ([401, 404].includes(reply.status)) return location.reload();
    if (!reply.ok) throw new Error(reply.statusText);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    // A row must not move from under a pointer that is about to click it.
    const aiming = document.querySelector("#cases tbody:hover") && Date.now() - movedAt < 1500;
    for (const part of document.querySelectorAll("[data-live]"))
      if (!(aiming && part.id === "cases")) replace(part, page.getElementById(part.id));
    if (page.title) document.title = page.title;
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, 2000);
}

let movedAt = 0;
addEventListener("pointermove", () => (movedAt = Date.now()));
setTimeout(refresh, 2000);
