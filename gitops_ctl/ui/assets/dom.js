// Building and updating the page. Text enters it only as text nodes and attribute values, never as markup.

const SVG_TAGS = new Set(["svg", "path"]);

/** h("a.chip.small", {href}, ...children). Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

/** Gives `parent` these children by changing only what differs, so focus, selection and scrolling survive. */
export function update(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  let position = parent.firstChild;
  for (const fresh of wanted) {
    let old = position;
    while (old && keyOf(old) !== keyOf(fresh)) old = old.nextSibling;
    if (!old) {
      parent.insertBefore(fresh, position);
      continue;
    }
    if (old === position) position = position.nextSibling;
    else parent.insertBefore(old, position);
    patch(old, fresh);
  }
  while (position) {
    const surplus = position;
    position = position.nextSibling;
    surplus.remove();
  }
}

function keyOf(node) {
  return node.dataset?.key ?? `${node.nodeName}.${node.classList?.[0]}`;
}

function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLInputElement && old !== document.activeElement) old.value = fresh.value;
  update(old, [...fresh.childNodes]);
}
