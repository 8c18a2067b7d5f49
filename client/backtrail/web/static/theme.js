// Runs before the page is drawn, so that the other theme never flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
