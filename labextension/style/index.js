import "../../cave_magic/notebook/static/card.css";
import "../../cave_magic/notebook/static/panel.css";
import "./cells.css";
import "./sidebar.css";
