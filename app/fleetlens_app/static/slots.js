// The browser's half of views/slots.py.

// Make a slot's contents equal some HTML. Nodes stay, matched by id, and with them focus, scroll and drags.
function patch(slot, html) {
  // The fields of a form are the user's until it is sent, as is a field that is being typed in or dragged.
  const isUsers = (field) => field.inUse || (field.form && "defaultValue" in field)
  const callbacks = {
    beforeNodeMorphed(old, node) {
      if (old.dataset?.subject !== node.dataset?.subject) old.scrollTop = 0  // a list of other things
      // In a form only the default changes, which shows until the user edits the field.
      if (old.form && !old.inUse && "defaultValue" in old) old.defaultValue = node.defaultValue
    },
    beforeAttributeUpdated: (name, old) => name !== "open" && !(name === "value" && isUsers(old)),
  }
  Idiomorph.morph(slot, html, {morphStyle: "innerHTML", callbacks})
}

// Style sheets reach a plot's axes, but not its glyphs.
function paintPlots() {
  const ink = getComputedStyle(document.body).getPropertyValue("--ink")
  for (const model of Bokeh.documents[0].all_models) {
    if (model.tags.includes("ink")) model.setv({["text_color" in model ? "text_color" : "line_color"]: ink}, {sync: false})
  }
  for (const view of Bokeh.index.all_views()) view.request_repaint?.()
}

function toggleTheme() {
  const {dataset} = document.documentElement
  localStorage.theme = dataset.theme = dataset.theme === "dark" ? "light" : "dark"
  paintPlots()
}

function showDialog(id) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.id === id ? dialog.showModal() : dialog.close()
}

function save({name, contents}) {
  const href = URL.createObjectURL(new Blob([contents]))
  Object.assign(document.createElement("a"), {href, download: name}).click()
  URL.revokeObjectURL(href)
}

// What the user has written stays in the tab's storage until the address holds it, so that neither a
// lost connection nor a reload takes it.
const WRITING = ["title", "notes", "rename"]
const drafts = {
  messages: [],
  store(messages) {
    this.messages = messages
    sessionStorage.drafts = JSON.stringify({address: location.hash, messages})
    showWhetherSaved()
  },
  add(message) {
    const field = ({action, value}) => action === "rename" ? value[0] : action
    this.store([...this.messages.filter((earlier) => field(earlier) !== field(message)), message])
  },
  dropUpTo(heard) { this.store(this.messages.filter(({serial}) => serial > heard)) },
  fromBeforeReload() {
    const {address, messages} = JSON.parse(sessionStorage.drafts ?? "{}")
    return address === location.hash ? messages : []
  },
}

// Only the browser knows whether the server has heard everything.
function showWhetherSaved() {
  const status = document.querySelector("[data-saved]")
  if (!status) return
  if (status.dataset.saved === "true" && !drafts.messages.length) status.textContent = "Saved."
  else if (document.body.dataset.offline) status.textContent = "Not saved: there is no connection. Your text survives a reload of this tab."
  else status.textContent = "Not saved as a case. The page’s address restores this view, with its names and notes."
}

function showAge() {
  const label = document.querySelector("[data-newest]")
  if (!label) return
  const seconds = Math.max(Date.now() / 1000 - label.dataset.newest, 0)
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1]
  const paused = Number(label.dataset.interval) && document.body.dataset.view === "host"
  label.textContent = `${Math.floor(seconds / length)} ${unit} old${paused ? ", paused" : ""}`
}

export function render({model}) {
  let serial = 0
  function send(action, value = null) {
    const message = {action, value, serial: ++serial}
    if (WRITING.includes(action)) drafts.add(message)
    model.send_msg(message)
  }
  const fixedValue = (element) => JSON.parse(element.dataset.value ?? "null")
  const fieldValue = (field) => field.dataset.value ? [fixedValue(field), field.value] : field.value
  let uploading = []
  let linkTimer
  let following = false
  let shown  // the latest view's link and depth

  function upload(files) {
    if (!files.length) return
    uploading = files
    send("upload-start", files.map(({name, size}) => ({name, size})))
  }

  // A file that can no longer be read sends no bytes, and the server says so.
  async function sendChunk(chunk) {
    const [, file, start, stop] = chunk
    const bytes = await uploading[file]?.slice(start, stop).arrayBuffer().catch(() => null)
    send("upload-chunk", [chunk, bytes ?? ""])
  }

  document.addEventListener("click", ({target, detail}) => {
    const button = target.closest("button[data-action]")
    // The second half of a double click would land on whatever has taken the button's place.
    const repeated = detail > 1 && button?.matches("[data-action^=drill], [data-action=remove-case], [data-action$=expect]")
    if (button && !repeated) send(button.dataset.action, fixedValue(button))
  })
  document.addEventListener("input", ({target}) => {
    // While the user types or drags, the field is ahead of the server.
    target.inUse = target.matches("input, textarea")
    for (const item of target.dataset.filter ? document.querySelectorAll(target.dataset.filter) : []) {
      item.hidden = !item.textContent.toLowerCase().includes(target.value.trim().toLowerCase())
    }
    if (target.dataset.live) send(target.dataset.live, fieldValue(target))
  })
  document.addEventListener("change", ({target}) => {
    target.inUse = false
    if (target.type === "file") {
      upload([...target.files])
      target.value = ""
    } else if (target.dataset.action) send(target.dataset.action, fieldValue(target))
  })
  // A slider that is let go where it started fires no change, yet its preview must end.
  document.addEventListener("pointerup", ({target}) => setTimeout(() => {
    if (target.inUse && target.type === "range") target.dispatchEvent(new Event("change", {bubbles: true}))
  }))
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.submit) return
    event.preventDefault()
    const form = new FormData(event.target)
    send(event.target.dataset.submit, Object.fromEntries([...form.keys()].map((name) => [name, form.getAll(name)])))
  })
  document.addEventListener("dragover", (event) => event.preventDefault())
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return
    event.preventDefault()
    upload([...event.dataTransfer.files])
  })

  model.on("msg:custom", ({slots = {}, flags = {}, chunk, dialog, close, earlier, link, depth, heard, download}) => {
    Object.assign(document.body.dataset, flags)
    for (const [name, html] of Object.entries(slots)) {
      for (const slot of document.querySelectorAll(`[data-slot="${name}"]`)) {
        const current = () => slot.querySelector("[aria-pressed=true], [aria-current=true]")
        const before = current()
        patch(slot, html)
        if (current() !== before) current()?.scrollIntoView({block: "nearest"})
      }
    }
    showWhetherSaved()
    showAge()
    if (chunk) sendChunk(chunk)
    if (dialog !== undefined) showDialog(dialog)
    if (close) document.getElementById(close).close()
    // Back returns to notes that are being replaced. A pasted link has made its own entry.
    if (earlier && !following) {
      history.replaceState(null, "", "#" + earlier)
      history.pushState(null, "")
      shown = undefined
    }
    if (link) {
      // Each level down is an entry of its own, so that Back leads one level up.
      if (!following && depth > shown?.depth) {
        history.replaceState({depth: shown.depth}, "", "#" + shown.link)
        history.pushState({depth}, "", "#" + link)
      }
      shown = {link, depth}
      following = false
      // Browsers limit how often the address may change, and notes change it with every key.
      clearTimeout(linkTimer)
      linkTimer = setTimeout(() => {
        history.replaceState({depth}, "", "#" + link)
        drafts.dropUpTo(heard)
      }, 100)
    }
    if (download) save(download)
  })
  Bokeh.documents[0].on_event("connection_lost", () => {
    document.body.dataset.offline = "yes"
    showWhetherSaved()
  })
  let refreshedAt = Date.now()
  setInterval(() => {
    showAge()
    const interval = 1000 * (document.querySelector("[data-interval]")?.dataset.interval ?? 0)
    const inUse = document.hidden || document.querySelector("dialog[open], :active") || document.activeElement.inUse
    if (interval && !inUse && Date.now() - refreshedAt >= interval) {
      refreshedAt = Date.now()
      send("tick")
    }
  }, 1000)

  document.getElementById("theme").addEventListener("click", toggleTheme)
  paintPlots()
  addEventListener("hashchange", ({newURL}) => {
    // Not `location`: the timer may have put the old view back before this event arrives.
    const link = new URL(newURL).hash.slice(1)
    clearTimeout(linkTimer)
    following = Boolean(link)
    if (link) send(history.state ? "revisit" : "link", link)
  })
  send("ready", location.hash.slice(1))
  for (const {action, value} of drafts.fromBeforeReload()) send(action, value)
}
