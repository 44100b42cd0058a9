
// What every component shares. Its `render` gets the data, `send`, and `caughtUp`: whether the data were made
// after the server had heard the last thing sent. Data that were not must not undo what the visitor just did.
export default ({ parentElement: root, data: bytes, setStateValue }) => {
  const end = bytes.indexOf(0), tail = bytes.subarray(end + 1);
  const json = new TextDecoder().decode(bytes.subarray(0, end));
  const { data, answers } = JSON.parse(json, (_, value) => (value?.$bytes ? tail.slice(...value.$bytes) : value));
  const send = (state) => {
    root.sent = Math.max(Date.now(), (root.sent ?? 0) + 1);
    setStateValue("state", { ...structuredClone(state), time: root.sent });
  };
  return render({ root, data, send, caughtUp: () => answers >= (root.sent ?? 0) });
};

function saveFile({ name, type, data }) {
  const href = URL.createObjectURL(new Blob([data], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
