// The false events of a video's page.
"use strict";

function drawEvents() {
  byId("gallery").replaceChildren(...data.tiles.map(
    (tile, number) => Object.assign(tileButton(tile, data.tiles), { id: `event-${number}` })));
}

viewer.whenClosed(drawEvents);
drawEvents();
