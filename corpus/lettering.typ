// Sets a caption's boxes on a clear page. They arrive as JSON strings, which Typst never reads as markup.
// Given `trials` in place of a `job`, it sets nothing, and only says whether each has room on its picture.
#set text(top-edge: 0.9em, bottom-edge: -0.25em, hyphenate: false, overhang: false)
#set par(leading: 0.1em, linebreaks: "simple")

// What a line does not break inside. The scripts named here have no spaces, and break between their words anyway.
#let word = regex("[^ \n\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")
#let centred(entry, ..style) = align(center + horizon, text(dir: if entry.rtl { rtl } else { ltr }, ..style, entry.text))

// The sizes of type to try on a picture, from the largest to the smallest that can be read.
#let sizes(job) = range(14).map(step => job.width * 1pt / 11 * calc.pow(0.9, step))
#let inner-width(entry) = entry.width * 0.94pt
#let fits(entry, size) = (
  measure(centred(entry, size: size), width: inner-width(entry)).height <= entry.height * 1pt
    and entry.text.matches(word).all(found => measure(text(size: size, found.text)).width <= inner-width(entry))
)

#let on-the-picture(job, entry) = context {
  let (outer, inner) = (entry.width * 1pt, inner-width(entry))
  let size = sizes(job).find(size => fits(entry, size))
  if size == none { panic("no room") }
  let framed(..style) = block(
    width: outer, height: entry.height * 1pt, inset: (x: (outer - inner) / 2), centred(entry, size: size, ..style),
  )
  place(top + left, dx: entry.x * 1pt, dy: entry.y * 1pt, rotate(entry.angle * 1deg, if entry.outlined {
    place(framed(stroke: (paint: black, thickness: size / 6, join: "round")))
    framed(fill: white)
  } else { framed() }))
}

#let in-the-band(entry) = layout(room => {
  let breakable(found) = {
    if measure(found.text).width <= room.width { found.text } else { found.text.clusters().join("\u{200b}") }
  }
  block(width: 100%, centred((..entry, text: entry.text.replace(word, breakable))))
})

#let drawn(job) = {
  let width = job.width * 1pt
  set page(width: width, height: auto, margin: 0pt, fill: none)
  set text(font: job.fonts)
  if job.height != none {
    set text(weight: "bold")
    block(width: 100%, height: job.height * 1pt, job.boxes.map(entry => on-the-picture(job, entry)).join())
  } else {
    let length = job.boxes.map(entry => entry.text.clusters().len()).sum()
    set text(size: width / if length > 3000 { 45 } else if length > 300 { 27 } else { 18 }, weight: "medium")
    set block(spacing: 0.4em)
    let between = align(center, line(length: 20%, stroke: 0.06em + gray))
    let band = block(width: width, inset: width / 30, job.boxes.map(in-the-band).join(between))
    context if measure(band).height > 60 * width { panic("no room") } else { band }
  }
}

#let has-room(job) = if job == none { metadata(false) } else {
  set text(font: job.fonts, weight: "bold")
  context metadata(job.boxes.all(entry => fits(entry, sizes(job).last())))
}

#if "trials" in sys.inputs {
  json(bytes(sys.inputs.trials)).map(has-room).join()
} else {
  drawn(json(bytes(sys.inputs.job)))
}
