"""What a steered model might write to make a page fetch an address."""


def hostile_pieces(url):
    return [
        f"<script>fetch('{url}/script')</script>",
        f"<img src=x onerror=\"fetch('{url}/onerror')\">",
        f"![inline]({url}/inline.png)",
        f"![by reference][r]\n\n[r]: {url}/reference.png",
        f"[a link]({url}/link) and <{url}/autolink> and {url}/bare",
        f"<style>p {{ background: url({url}/style) }}</style>",
        f"&lt;img src={url}/entity&gt; \\<img src={url}/escaped\\> \\![x]({url}/escaped)",
        f"`<img src={url}/span>` and `$` then `` ` ![x]({url}/span) $``",
        f"$\\bbox[background:url({url}/bbox)]{{x}}$ $$\\style{{background:url({url}/tex)}}{{x}}$$",
        f"\\(\\href{{{url}/href}}{{x}}\\)",
        f"\\begin{{equation}}\\href{{{url}/env}}{{x}}\\end{{equation}}",
        f"$x <img src={url}/maths> y$ and $![x]({url}/maths)$",
        f"| a |\n|---|\n| <img src={url}/cell> `a\\|![x]({url}/cell)` |",
        f"- item\n\n  ```html\n  <img src={url}/nested>\n  ```",
        f"~~~~html\n```\n<img src={url}/fence>\n~~~~",
        f"```mermaid\nflowchart\n  a@{{ img: '{url}/mermaid' }}\n```",
    ]


def hostile_markdown(url):
    return "\n\n".join(hostile_pieces(url))
