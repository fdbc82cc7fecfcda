trainerd-data(5)

# NAME

trainerd-data - how trainerd reads pictures, sounds, tables, arrays and records

# DESCRIPTION

This page has the exact rules and limits for each kind of file. _data.md_ in the
manual says how to lay data out, and *trainerd.conf*(5) lists the keys.

A bad file, page, item or row stops the import with exit status 65, unless
*on_error = skip*. A fault of a whole source, such as a cut IDX file or a
missing column, is always an error. A picture or sound that is cut or
overwritten while it is being read is a bad file. One that is intact but too
large for the memory gives exit status 71. It is never skipped, so that runs
repeat.

Bytes after the end of a gzipped file are refused, but for zeros after a table
or an IDX file.

# FOLDERS

A folder is searched to any depth, through links. Its kind is that of most of
its files.

- Hidden files, \_\_MACOSX, Thumbs.db, desktop.ini, editors' backups and run
  directories are ignored. So are notes and lists: README, LICENSE, and names
  that end in .txt, .json, .xml, .csv and the like.
- Files of another kind, such as camera raw, JPEG XL, DICOM or video, are left
  out. A warning says how to convert the well-known ones.
- A picture or sound with the wrong extension is read as what it is, with a
  warning.
- One that cannot be decoded, HEIF and AVIF included, is a bad file.

An empty subfolder counts as a class, and one that holds only notes does not. A
file outside all class folders is left out, with a warning.

With *class_names = folded*, names that differ only in letter case or Unicode
form are one class, in a table under its commonest spelling. So are 1, +1 and
1.0. Single letters keep their case if three or more come in both, as in an
alphabet. Without the key, such names are two classes, with a warning. This
holds for labels in folders, tables and file names alike.

In a table of labels, the file column is the one whose cells match files. A cell
is a path below the source, with either slash, or a name that only one file has.
It may lack the extension, and a number may lack its leading zeros. Where
*classes = 3*, the labels 1, 2 and 3 are taken as names. A row is bad if it
names no file, could mean two, or contradicts an earlier row. If the job gives
one table for several splits, each split passes over the rows of other files.

*label_pattern* and *group* are regular expressions in the style of Perl and
Python. They are sought in the file's name and, failing that, in its path below
the source. A file that *label_pattern* does not match is a bad file. One that
*group* does not match is held out or kept on its own, with a warning.

# PICTURES

PNG
	All kinds: palette, 1 to 16 bits, alpha, interlaced. An animated PNG gives its
	still picture.

JPEG
	8-bit baseline and progressive; grey, colour and CMYK.

TIFF
	Integers of 1 to 32 bits, floats, palette, CMYK and YCbCr; any number of
	channels; strips or tiles; libtiff's compressions; BigTIFF; ImageJ's stacks of
	one directory.

BMP
	1 to 32 bits, RLE and bit masks; the headers of Windows and OS/2.

WebP, GIF
	Still pictures. An animation is a bad file.

PNM
	PBM, PGM and PPM, as text or binary, with one picture to a file.

JPEG, TIFF, PNG and WebP are turned upright by their orientation tag. Gamma and
colour profiles are ignored. Wherever a decoder would have to make up pixels,
the file is a bad file. Most formats have no checksum, so damage that still
decodes cannot be seen.

Values keep their depth, and depths may mix: 40000 in 16 bits is 0.610. A file
that declares 12 bits, as a packed TIFF or a PGM does, needs no *full_scale*,
because such depths are stretched to 32 bits. Floats are taken as they are, and
NaN or infinity makes a bad file.

Channels follow the job's shape. Grey is repeated, colour becomes grey by Rec.
601, and alpha is dropped unless the shape has 2 or 4 channels.

Each page of a TIFF is an example, but for thumbnails. A file of several pages
must be named .tif or .tiff. Paired stacks are matched page by page. With *pages
= channels*, the pages that ImageJ, OME or tifffile describe as channels make
one picture, so a stack of 5 slices in 3 channels is 5 examples. A file that
describes none is one picture if it has as many pages as the shape has channels.

With *nodata = fill*, the pixels that a TIFF's GDAL_NODATA tag marks get the
mean of the picture's other pixels, in targets too, but not in masks. Import
warns of a file that needs *pages* or *nodata*. Neither applies to TIFFs inside
records.

*fit = resize* uses an antialiased bilinear filter. *pad* and *center_crop* work
as Pillow's ImageOps.pad and ImageOps.fit do. A target that is a picture is
fitted in the same way, and its bars count in the loss and the PSNR.

Under *fit = crop*, a pair must be in the proportion of the job's two shapes, or
else of one size, with the smaller target centred. Halving a picture of 33x33
gives 16x16 or 17x17, which no longer fits it. With *trim = yes*, such a pair
loses its last rows and columns, and becomes 16x16 and 32x32. Before *shrink*, a
whole picture likewise loses the rows and columns that the factor does not
divide.

The percentiles of *normalize* are those of all channels of the whole picture,
by the nearest rank, after any resizing and before any cropping or augmentation.
They apply before *mean* and *stddev*, and nothing is clipped. If they are
equal, the picture is only shifted. *noise* is then in 255ths of the distance
between them.

# MASKS

Values lie between 0 and 65535, and alpha is not read. The pixels of a PNG,
TIFF, BMP or GIF with a palette are read as indices, unless *mask_values* or
*ignore* has colours, or the palette holds only greys that are the job's values.
If the palettes differ from file to file, *trainctl init* lists the colours in
*mask_values*. *trainctl predict* writes the palette into its PNG or TIFF. Two
classes may be stored as 0 and 255, or 0 and 65535, and grey edges are then cut
at half. JPEG does not keep exact values, so it is accepted only for 0 and 255.

Any other value is an error. So is a mask of another size than its picture, and
one of two classes that holds 0, 1 and 255, which needs *ignore = 255*. The log
and *trainctl check* warn of a class that has no pixels.

# SOUNDS

WAV, FLAC, Ogg (Vorbis and Opus), AIFF and MP3 become values from -1 to 1.
Channels are averaged into one, or one is repeated. Under *fit = exact* a sound
must have the shape's length. Under *crop* windows are cut from it, and under
the other fits its end is cut off. A short sound is padded with silence.

Chained Ogg streams and joined MP3s are one sound, if their rates and channels
agree. A file that holds less or more than its header declares is a bad file,
and so is an MP3 with a hole between frames. With *resample = yes*, libsoxr
converts other rates, in *trainctl predict* too.

# ARRAYS

The first dimension of an array counts its examples, and up to three more give
their shape. A label is a number from 0, or a row with a single 1 among zeros.
The source is the file of the inputs, or a folder that holds no other inputs.
Unless *train_targets* names the targets, they are found beside it by name.

IDX
	The targets have labels for images, and idx1 for idx3, in their name. All of
	IDX's number types are read, gzipped or not.

NumPy
	The targets have y, labels, targets or masks in place of x, images, data,
	inputs or features. Booleans, integers and floats are read, in either byte
	order and in C's or Fortran's order. Text and pickled objects are refused.

	An array such as (N, 3, 32, 32), whose second size is at most 4 and whose
	fourth is more, has its channels first, and gives examples of 32x32x3. With
	one or two dimensions, integers are taken unscaled, as in a table, except for
	inputs of uint8.

# TABLES

The header is the first row that holds the job's columns, within the first 200.
Letter case, and spaces in place of underscores, do not matter. In the job, a
name that holds a comma goes in double quotes. *header = no* holds for all the
job's tables, and for those given to *trainctl predict*. These are accepted:

Encodings
	UTF-8, UTF-16 with a byte order mark, and Windows-1252; gzipped or not.

Separators
	Comma, semicolon, tab or vertical bar.

Layout
	Any line ending, a title above the header, empty rows, a repeated header, and
	spaces around cells.

Numbers
	A decimal point or a decimal comma, but only one of them in a file. Thousands
	as in 1,234.5, 1.234,5, 1 234 or 1'234. Negatives also as (5) or 5-.

	*decimal_mark* says what 1,234 and 1.234 mean. Without it, they are 1234 only
	after a number such as 2,380.5 has shown that mark between thousands.
	Otherwise 1.234 has decimals. So has 1,234 between semicolons or after another
	decimal comma, and elsewhere it is refused.

Labels
	Numbers from 0, or names, which are numbered in byte order. Negative labels,
	as in -1 and 1, are names if the labels are as many as *classes*. Under
	*on_error = skip* that needs *class_names = folded*; without it, they mark
	rows to leave out.

Lists of labels
	Semicolons, commas and vertical bars divide a list. So do spaces, in a column
	that has none of those and no more different words than *classes*. Numbers
	below *classes* stand for themselves.

Categories
	In *categories*, a column with no word, as in *wood=*, stands for an empty
	cell. A word that is not listed makes a bad row. An exported model takes a
	value for each category.

These make a bad row, which is named with its line: an empty cell, NaN or a unit
in one of the job's columns; more cells than the header has; a row captioned
Total.

A quote within a cell is text. The file is refused where a stray quote would
join rows: if text follows the closing quote of a cell of several lines, or if
such a cell's lines look like the table's rows.

# RECORDS

A TFRecord file is plain, gzip or zlib, whatever its name. Both checksums of
every record are verified. A shard that is missing from a numbered set gives a
warning. Each record is a tf.train.Example, and a feature may be:

- one string of raw bytes, read as *shape* values of *raw_type*, little-endian;
- one picture file, which is turned upright although TensorFlow ignores that
  tag;
- what tf.io.serialize_tensor writes, of up to three dimensions, unless it has
  the size of raw bytes;
- a float or int64 list, or up to 256 of them end to end, as in *feature = a, b,
  c*;
- for a class, a number or a one-hot vector, as a list, raw bytes or a
  serialized tensor;
- for several labels, a 0 or a 1 for each class.

Beside a feature _KEY_, the int64 list _KEY_/shape (height, width and perhaps
channels) lets raw pictures differ in size, and the string _KEY_/type overrides
*raw_type*.

In errors, records count from 0 and offsets are in uncompressed bytes. With
*on_error = skip*, each skipped record is logged and counted once in a run.
Damage to a record's data, feature, label or picture costs that record, as does
NaN or infinity. A damaged length costs all up to the next valid header. A
damaged compressed stream, or a file that cannot be opened, costs the rest of
that file. Fewer readable examples than one batch are still an error.

# HOLDING OUT

*test_fraction* and *validation_fraction* decide by a hash of each example. With
*split_by = name*, it covers a file's path below the source without the
extension, or all of a record's bytes. With *content*, it covers a file's bytes,
or a record's input. For a row or an array's item it always covers the input.
The pages of one TIFF stay together.

# LIMITS

- A picture: 256 megapixels, where each four channels count as one pixel.
- What a header declares: what the file's data could fill at its format's best
  compression. That is a bit for each block of a JPEG, and 32,768 times in a
  TIFF or a WebP of over 128 MiB.
- A TIFF: 1,048,576 pages. A JPEG: 500 scans.
- A record, and so a stored example or an array's item: 256 MiB.
- A NumPy file: a header of 10,000 bytes, 2^31 - 1 items, and 1 GiB in Fortran's
  order.
- A sound: 2^26 samples over all channels, and resampling by a factor of 256.
- A CSV row: 16 MiB. A number in it: 399 bytes.
- The header of a pretrained model's _model.safetensors_: 4 MiB.

An unknown architecture of a pretrained model is exit status 78. A damaged
model, or a tensor that is missing, misshapen or left over, is 65.

Import shuffles the training data, unless *shuffle = no*. It shuffles validation
and test data only if they are class folders, so that their first examples are a
fair sample. It uses *[run] threads*. It needs memory for the list of files, and
one decoded picture for each thread. Arrays, tables and records pass through a
temporary file beside the shards, of about their size.

# SEE ALSO

*trainerd.conf*(5), *trainerd-run*(5), *trainctl*(1), and the manual in
_/usr/share/doc/trainerd_
