document.documentElement.classList.add("scripted");
wireTheme(document.querySelector(".theme"));
document.querySelectorAll(".copy").forEach(wireCopy);
